// The plugin's own types that several modules share.

/** What an answer leads to: a region, a suggestion, or a new shape for the region that a click refines. */
type Role = "accept" | "suggest" | "refine";

/** `meta.polysnap_prompt` of a prompt. */
interface Mark {
  version: number;
  role: Role;
  negative?: boolean;
  target?: string;
}

/** As in docs/wire-format.md. */
interface Context {
  result: Result[];
  hypothesis: number;
  neighbours: Result[];
  refine?: { region_id: string; result: Result[] };
  vertex_edit?: { region_id: string; index: number; from: Point; pinned: number[] };
  convert?: { region_id: string };
  find_similar?: { region_ids: string[]; counter_examples: Result[]; threshold: number };
}

type Reply = { results: Result[]; preview?: Point[]; defaultThreshold?: number };
type Answer = Reply & { context: Context };
type Failure = { kind: "unreachable" | "refused"; problem: string };
/** Null for a request that was no longer wanted when its turn came. */
type Outcome = Answer | Failure | null;
type Send = (contextNow: () => Context) => Promise<Outcome>;

/** What a key or a button does. */
type Command = (annotation: Annotation) => unknown;
type Slider = { label: string; value: number; max: number; onSlide(value: number): void };
