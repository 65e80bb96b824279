/** Finding and adding a notebook's cells. */

import { Cell, isCodeCellModel } from '@jupyterlab/cells';
import { NotebookPanel } from '@jupyterlab/notebook';

import { tagOf } from './protocol';

/** The results that a cell's outputs show. */
export function resultsOf(cell: Cell | null): string[] {
  if (!cell || !isCodeCellModel(cell.model)) {
    return [];
  }
  const { outputs } = cell.model;
  return Array.from({ length: outputs.length }, (_, index) => tagOf(outputs.get(index).data)?.result ?? []).flat();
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
