/** Finding and adding a notebook's cells. */

import { NotebookPanel } from '@jupyterlab/notebook';

import { Session } from './protocol';

const DECLARES = /^\s*%%stack(\s|$)|^\s*%stack[ \t]+(set|drop|auto)\b/m;
const CALLS = /^([\p{L}\p{N}_]+)\.(?:add|add_predictions|set|drop|auto)\(/gmu;

export interface Written {
  id: string;
  index: number;
  source: string;
}

/** The cells that hold code. Lab doesn't run a blank one, so to the kernel that is as good as deleted. */
export function codeCells(panel: NotebookPanel): Written[] {
  return Array.from(panel.content.model?.cells ?? []).flatMap(({ id, type, sharedModel }, index) => {
    const source = type === 'code' ? sharedModel.getSource() : '';
    return source.trim() ? [{ id, index, source }] : [];
  });
}

export type Difference = Written & { how: string };

/** The cells that say something other than what the kernel has from them. */
export function differences(panel: NotebookPanel, { cells, stacks }: Session): Difference[] {
  const ran = new Map(cells.map((cell) => [cell.id, cell]));
  const changesAStack = (source: string) =>
    DECLARES.test(source) || [...source.matchAll(CALLS)].some(([, name]) => stacks.some((one) => one.name === name));
  const differs = ({ id, source }: Written): string => {
    const last = ran.get(id);
    if (!last) {
      return changesAStack(source) ? 'not run' : '';
    }
    const edited = last.source.trim() === source.trim() ? '' : 'edited since it ran';
    return [edited, last.trouble].filter(Boolean).join('; ');
  };
  return codeCells(panel)
    .map((cell) => ({ ...cell, how: differs(cell) }))
    .filter(({ how }) => how);
}

/** Where a line is, now that its cell may have been edited: the same text, or else the same first word. */
export function lineNow(before: string, line: number, now: string): number {
  const text = before.split('\n')[line - 1] ?? '';
  const firstWord = (one: string) => /^[\p{L}\p{N}_]+/u.exec(one)?.[0];
  const lines = now.split('\n');
  const tests = [
    (one: string) => one === text,
    (one: string) => !!firstWord(one) && firstWord(one) === firstWord(text),
  ];
  for (const test of tests) {
    const places = lines.flatMap((one, index) => (test(one) ? [index + 1] : []));
    const [nearest] = places.sort((a, b) => Math.abs(a - line) - Math.abs(b - line));
    if (nearest) {
      return nearest;
    }
  }
  return line;
}

/** Put the cursor on a line of a cell, counted from 1. */
export async function editCell(panel: NotebookPanel, index: number, line = 1): Promise<void> {
  const notebook = panel.content;
  const cell = notebook.widgets[index];
  if (!cell) {
    return;
  }
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  panel.activate();
  // Lab rejects a scroll that a later one overtakes.
  await notebook.scrollToItem(index, 'start').catch(() => undefined);
  await cell.ready;
  notebook.mode = 'edit';
  cell.editor?.setCursorPosition({ line: Math.min(line, cell.editor.lineCount) - 1, column: 0 });
  cell.editor?.focus();
}

/** Add a code cell below another, or use that one if it is an empty code cell. It is not run. */
export async function insertCell(panel: NotebookPanel, source: string, below: number): Promise<void> {
  const model = panel.content.model;
  if (!model) {
    return;
  }
  const above = panel.content.widgets[below]?.model;
  const reuse = above?.type === 'code' && !above.sharedModel.getSource().trim();
  if (reuse) {
    above.sharedModel.setSource(source);
  } else {
    // Without `trusted`, Lab would take the whole notebook for untrusted until the cell has run.
    model.sharedModel.insertCell(below + 1, { cell_type: 'code', source, metadata: { trusted: true } });
  }
  await editCell(panel, reuse ? below : below + 1);
}
