// The parts of Label Studio 1.23's editor that the plugin uses. None is documented upstream.

/** `[x, y]` in percent of the unrotated image. */
type Point = [number, number];
type Position = { x: number; y: number };
/** One entry of the undo history. Only its identity matters. */
type UndoStep = object;

interface Result {
  id: string;
  type: string;
  score?: number;
  value: { points?: Point[]; rle?: number[]; [key: string]: unknown };
  [key: string]: unknown;
}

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
  from_name: LabelRow;
  hasValue: boolean;
  serialize(): Result | null;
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
  results: RegionResult[];
  /** Made with a smart tool. */
  dynamic: boolean;
  hidden: boolean;
  bboxCoords: { left: number; top: number; right: number; bottom: number };
  currentImageEntity: { naturalWidth: number; naturalHeight: number };
  width: number;
  height: number;
  rotation: number;
  points: Vertex[];
  closed?: boolean;
  negative?: boolean;
  rle?: number[];
  maskDataURL?: string;
  layerRef?: KonvaNode;
  $treenode: { applySnapshot(snapshot: object): void };
  toJSON(): RegionSnapshot;
  isReadOnly(): boolean;
  removeResult(result: RegionResult): void;
  setDrawing(drawing: boolean): void;
  updateOriginOnEdit(): void;
}

interface UndoHistory {
  history: UndoStep[];
  undoIdx: number;
  isFrozen: boolean;
  freeze(key: string): void;
  unfreeze(key: string): void;
  setReplaceNextUndoState(replace: boolean): void;
  onUpdate(handler: () => void): void;
}

interface Annotation {
  id: string;
  areas: Map<string, Region>;
  suggestions: Map<string, Region>;
  regions: Region[];
  selectedRegions: Region[];
  selectedDrawingRegions: Region[];
  root: ConfigNode;
  objects: ImageTag[];
  history: UndoHistory;
  isDrawing: boolean;
  isLinkingMode: boolean;
  submissionStarted: number;
  deserializeResults(results: Result[], options?: { suggestions: boolean }): void;
  deleteRegion(region: Region): void;
  rejectSuggestion(id: string): void;
  selectArea(region: Region): void;
  unselectAreas(): void;
  setIsDrawing(drawing: boolean): void;
}

interface Tool {
  fullName: string;
  control: { name: string; resultType: string; smartonly: boolean; isLabeling?: boolean };
  dynamic: boolean;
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

interface LabelTag {
  value: string;
  toggleSelected(): void;
}

interface LabelRow extends ConfigNode {
  name: string;
  type: string;
  tiedChildren: LabelTag[];
  findLabel(value: string): LabelTag | undefined;
  selectedValues(): string[];
  unselectAll(): void;
  updateFromResult(values: string[]): void;
}

interface ImageTag {
  type: string;
  name: string;
  /** The index of the picture that is showing. 0 unless the tag has a list. */
  currentImage: number;
  /** The regions of the image that is showing. */
  regs: Region[];
  stageRef?: KonvaStage | null;
  activeStates(): { selectedValues(): string[] }[] | undefined;
  annotation: Annotation;
  /** The tags that point at it. */
  states(): LabelRow[] | undefined;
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
  id(): string;
  hasName(name: string): boolean;
  findOne(selector: string): KonvaNode | undefined;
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
  setFlags(flags: { awaitingSuggestions: boolean }): void;
}

type Listener = (...args: any[]) => unknown;

interface DataManager {
  projectId: string | number;
  /** Present while the editor is open. */
  lsf?: { lsf: EditorStore | null; currentAnnotation: Annotation | null };
  on(event: string, listener: Listener): void;
  off(event: string, listener: Listener): void;
  getEventCallbacks(event: string): Set<Listener>;
}

interface Window {
  APP_SETTINGS?: { hostname?: string };
  dataManager?: DataManager;
}
