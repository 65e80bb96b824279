/** The messages between the extension and `jupyter_stack/notebook/comm.py`. Change VERSION in both with any of them. */

export const VERSION = 1;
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
  error?: string;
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
  /** The widget model of each result that has a dashboard. */
  dashboards: Record<string, string>;
  stacks: Stack[];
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
}

type Nothing = Record<string, never>;

/** Each request's arguments and answer. The kernel sends any change of its session before it answers. */
export interface Requests {
  hello: { args: Nothing; value: null };
  dashboard: { args: { result: string }; value: null };
  what_if: { args: { results: string[] }; value: { result: string; line: string } | null };
  frames: { args: Nothing; value: Frame[] };
  cell: { args: { frame: string; target: string }; value: string };
  report: { args: { stack: string }; value: string };
  clear_cache: { args: Nothing; value: null };
}

export type KernelSays = { version: number } & (
  | { kind: 'state'; session: Session }
  | { kind: 'progress'; progress: Progress | null }
  | { kind: 'reply'; id: string; value?: unknown; error?: string }
  | { kind: 'refusal' }
);

/** An output's tag, if it has one of this version. The file may have been edited, so nothing is assumed. */
export function tagOf(data: Readonly<Record<string, unknown>>): Tag | null {
  const tag = data[MIME_TYPE] as Partial<Tag> | null | undefined;
  return tag?.version === VERSION && typeof tag.result === 'string' && Array.isArray(tag.notes) ? (tag as Tag) : null;
}
