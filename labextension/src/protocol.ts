/** The messages between the extension and `jupyter_stack/notebook/comm.py`. Change VERSION in both with any of them. */

export const VERSION = 2;
export const MIME_TYPE = 'application/vnd.jupyter-stack.result+json';
export const COMM = 'jupyter_stack';

/** What an output holds under MIME_TYPE. */
export interface Tag {
  version: number;
  result: string;
  notes: string[];
}

export interface Learner {
  name: string;
  isEnsemble: boolean;
  score: string;
  weight: string;
  origin: 'fitted' | 'cached' | '';
  cell: string | null;
  line: number | null;
}

export interface Summary {
  data: string;
  target: string;
  folds: string;
  verdict: string;
  metric: string;
  learners: Learner[];
}

export interface Stack {
  name: string;
  summary: Summary | null;
  /** The notebook has changed since the summary was made. `catch_up` renews it, or gives an error. */
  isBehind: boolean;
  error?: string;
}

/** A cell that declares something, as it was when it ran. */
export interface RanCell {
  id: string;
  source: string;
  stacks: string[];
  /** Why the stacks don't have it as it was written; empty if they do. */
  trouble: string;
}

export interface Cache {
  folder: string;
  entries: number;
  size: string;
  limit: string;
}

export interface Session {
  /** The results that the kernel still has. */
  results: string[];
  /** The widget model of each output that has a dashboard, by `dashboardKey`. */
  dashboards: Record<string, string>;
  /** As the end of the notebook has them. */
  stacks: Stack[];
  cells: RanCell[];
  cache: Cache | null;
}

export interface Progress {
  learners: { name: string; done: number; total: number }[];
  secondsLeft: number | null;
}

export interface Frame {
  name: string;
  rows: number;
  columns: string[];
  /** The place of the likeliest target. */
  target: number;
}

type Nothing = Record<string, never>;

/** Each request's arguments and answer. The kernel sends any change of its session before it answers. */
export interface Requests {
  hello: { args: Nothing; value: null };
  /** The ids of the cells that hold code, from the top. */
  order: { args: { notebook: string; cells: string[] }; value: null };
  catch_up: { args: Nothing; value: null };
  dashboard: { args: { result: string; cell: string }; value: null };
  what_if: { args: { cell: string }; value: { cell: string | null; line: string } | null };
  frames: { args: Nothing; value: Frame[] };
  /** `below` is the place in `sources` of the last cell that the new one needs. */
  cell: { args: { frame: string; target: string; sources: string[] }; value: { source: string; below: number } };
  report: { args: { stack: string }; value: string };
  clear_cache: { args: Nothing; value: null };
}

export type KernelSays = { version: number } & (
  | { kind: 'state'; session: Session }
  | { kind: 'progress'; progress: Progress | null }
  | { kind: 'reply'; id: string; value?: unknown; error?: string }
  | { kind: 'refusal' }
);

export const dashboardKey = (result: string, cell: string) => `${result} ${cell}`;

/** An output's tag, if it has one of this version. The file may have been edited, so nothing is assumed. */
export function tagOf(data: Readonly<Record<string, unknown>>): Tag | null {
  const tag = data[MIME_TYPE] as Partial<Tag> | null | undefined;
  return tag?.version === VERSION && typeof tag.result === 'string' && Array.isArray(tag.notes) ? (tag as Tag) : null;
}
