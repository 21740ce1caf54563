// The parts of Label Studio 1.23's editor that the plugin uses. None is documented upstream.

/** `[x, y]` in percent of the unrotated image. */
type Point = [number, number];
type Position = { x: number; y: number };
type Bounds = { left: number; top: number; right: number; bottom: number };
type Origin = "manual" | "prediction" | "prediction-changed";
type Verdicts = "acceptSuggestion" | "rejectSuggestion" | "acceptAllSuggestions" | "rejectAllSuggestions";

/** One entry of the undo history. */
interface Step {
  areas: Record<string, RegionSnapshot>;
  relationStore: { relations: { node1: string; node2: string }[] };
}

interface Result {
  id: string;
  type: string;
  score?: number;
  value: { points?: Point[]; rle?: number[]; [key: string]: unknown };
  [key: string]: unknown;
}

type Relation = { from_id: string; to_id: string };

interface Vertex extends Position {
  size: string;
  style: string;
}

interface RegionSnapshot {
  points?: Vertex[];
  rle?: number[];
  touches?: { id: string }[];
  results: { score: number | null }[];
}

interface RegionResult {
  from_name: ControlTag;
  hasValue: boolean;
  serialize(options: { fast: boolean }): Result | null;
}

interface Region extends Position {
  /** Unique in the page. `cleanId` is the id that is saved. */
  id: string;
  cleanId: string;
  type: string;
  object: ImageTag;
  item_index: number | null;
  labels: string[];
  labelName?: string;
  region_index: number;
  /** Counts up as regions are made. */
  ouid: number;
  origin: Origin;
  parentID: string | null;
  meta?: { polysnap_prompt?: Mark };
  results: RegionResult[];
  /** Made with a smart tool. */
  dynamic: boolean;
  hidden: boolean;
  locked: boolean;
  inSelection: boolean;
  bboxCoords: Bounds | null;
  currentImageEntity: Picture;
  width: number;
  height: number;
  rotation: number;
  points: Vertex[];
  closed?: boolean;
  negative?: boolean;
  rle?: number[];
  touches?: unknown[];
  maskDataURL?: string;
  layerRef?: KonvaNode;
  $treenode: { applySnapshot(snapshot: object): void };
  toJSON(): RegionSnapshot;
  isReadOnly(): boolean;
  removeResult(result: RegionResult): void;
  setValue(row: ControlTag): void;
  setDrawing(drawing: boolean): void;
  setPositionInternal(x: number, y: number, width: number, height: number, rotation: number): void;
  setParentID(id: string): void;
  getOneColor(): string;
  updateOriginOnEdit(): void;
}

interface UndoHistory {
  history: Step[];
  undoIdx: number;
  lastAdditionTime: Date;
  /** The editor's own gestures give no key. */
  freeze(key?: string): void;
  unfreeze(key: string): void;
  safeUnfreeze(key?: string): void;
  onUpdate(handler: () => void): void;
}

interface Annotation extends Record<Verdicts, (id: string) => void> {
  /** Whether it has been submitted before. */
  exists: boolean;
  parent_prediction: number | null;
  trackedState: { toJSON(): Step };
  names: Map<string, Partial<ControlTag>>;
  areas: Map<string, Region>;
  suggestions: Map<string, Region>;
  regions: Region[];
  selectedRegions: Region[];
  selectedDrawingRegions: Region[];
  root: ConfigNode;
  objects: ImageTag[];
  history: UndoHistory;
  relationStore: { serialize(): Relation[] };
  isDrawing: boolean;
  isLinkingMode: boolean;
  submissionStarted: number;
  deserializeResults(results: (Result | Relation)[], options?: { suggestions: boolean }): void;
  deleteRegion(region: Region): void;
  traverseTree(visit: () => "stop"): void;
  isReadOnly(): boolean;
  validate(): boolean;
  autosave?(): void;
  unselectStates(): void;
  selectArea(region: Region): void;
  unselectAreas(): void;
  setIsDrawing(drawing: boolean): void;
}

interface Label {
  value: string;
  toggleSelected(): void;
  hotkey?: string | null;
  canBeUsed(): boolean;
  setSelected(selected: boolean): void;
}

/** From `isSelected` on, only a row of labels has these. */
interface ControlTag extends ConfigNode {
  name: string;
  type: string;
  resultType: string;
  smartonly: boolean;
  strokewidth: string;
  isLabeling?: boolean;
  isSelected: boolean;
  allowempty: boolean;
  tiedChildren: Label[];
  findLabel(value: string): Label | undefined;
  selectedValues(): string[];
  unselectAll(): void;
  updateFromResult(values: string[]): void;
}

interface Tool {
  fullName: string;
  control: ControlTag;
  createRegion(properties: object, skipSelecting: boolean): Region;
  dynamic: boolean;
  finishDrawing(): void;
  setSelected(selected: boolean): void;
}

interface ToolsManager {
  obj?: ImageTag;
  preservedTool: string | null;
  allTools(): Tool[];
  findSelectedTool(): Tool | undefined;
  selectTool(tool: Tool, selected: boolean): void;
  unselectAll(): void;
}

interface ConfigNode {
  classname?: string;
  children?: Iterable<ConfigNode> | null;
}

type Picture = { naturalWidth: number; naturalHeight: number };

interface ImageTag {
  type: string;
  name: string;
  /** The index of the picture that is showing. 0 unless the tag has a list. */
  currentImage: number;
  /** The regions of the image that is showing. */
  regs: Region[];
  stageRef?: KonvaStage | null;
  currentImageEntity: Picture;
  multiImage: boolean;
  /** The box that is being drawn. */
  drawingRegion: Region | null;
  states(): ControlTag[] | undefined;
  activeStates(): ControlTag[] | undefined;
  annotation: Annotation;
  getToolsManager(): ToolsManager;
  setSkipInteractions(skip: boolean): void;
  fixZoomedCoords(onStage: Point): Point;
  zoomOriginalCoords(onCanvas: Point): Point;
  canvasToInternalX(x: number): number;
  canvasToInternalY(y: number): number;
  internalToCanvasX(x: number): number;
  internalToCanvasY(y: number): number;
}

interface KonvaNode {
  hasName(name: string): boolean;
  findOne(selector: string | ((node: KonvaNode) => boolean)): KonvaNode | undefined;
  isDragging(): boolean;
  stopDrag(): void;
  findAncestor(selector: string | ((node: KonvaNode) => boolean), includeSelf?: boolean): KonvaNode | undefined;
  setAttr(name: string, value: unknown): void;
  on(event: string, handler: () => void): void;
  batchDraw(): void;
  getNativeCanvasElement(): HTMLCanvasElement;
}

interface KonvaStage extends KonvaNode {
  content: HTMLElement;
  getIntersection(position: Position): KonvaNode | null;
}

interface EditorStore {
  task: { id: number };
  settings: { selectAfterCreate: boolean };
  autoAnnotation: boolean;
  autoAcceptSuggestions: boolean;
  setAutoAnnotation(on: boolean): void;
  setAutoAcceptSuggestions(on: boolean): void;
  hasInterface(name: string): boolean;
  setFlags(flags: { awaitingSuggestions: boolean }): void;
}

type Listener = (...args: any[]) => unknown;

interface DataManager {
  /** Present while the editor is open. */
  lsf?: { lsf: EditorStore | null; currentAnnotation: Annotation | null };
  on(event: string, listener: Listener): void;
  off(event: string, listener: Listener): void;
  getEventCallbacks(event: string): Set<Listener>;
}

interface CanvasUtilities {
  RLE2Region(mask: Region, style: { color: string }): HTMLImageElement;
  Region2RLE(mask: Region, ...rest: unknown[]): ArrayLike<number> | undefined;
}

/** `m` holds the function that defines each module. */
type WebpackLoader = { (id: string): Record<string, any>; m: Record<string, Function> };

interface Window {
  webpackChunklabelstudio?: [ids: symbol[], modules: object, run: (load: WebpackLoader) => void][];
  APP_SETTINGS?: { hostname?: string; version?: { release?: string } };
  dataManager?: DataManager;
}
