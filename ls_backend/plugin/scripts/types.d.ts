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
}

type Answer = { context: Context; results: Result[] };
type Failure = { kind: "unreachable" | "refused"; problem: string };
/** Null for a request that was no longer wanted when its turn came. */
type Outcome = Answer | Failure | null;
type Send = (contextNow: () => Context) => Promise<Outcome>;
