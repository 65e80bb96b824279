/** Keeping the kernel told of a notebook's cells: a cell sees the stacks that the cells above it declare. */

import { Cell, isCodeCellModel } from '@jupyterlab/cells';
import { Notebook, NotebookActions, NotebookPanel } from '@jupyterlab/notebook';

import { codeCells } from './cells';
import { Link } from './link';

export function followCells(panel: NotebookPanel, link: Link): void {
  link.order = () => codeCells(panel).map(({ id }) => id);
  panel.context.model.cells.changed.connect(() => link.tellOrder(), panel);
  // Typing into a blank cell, or emptying one, changes the order too.
  panel.content.activeCellChanged.connect(() => link.tellOrder(), panel);

  // This comes just before the cell is sent.
  NotebookActions.executionScheduled.connect((_, { notebook }: { notebook: Notebook }) => {
    if (notebook.model === panel.model) {
      link.tellOrder(codeCells(panel).some(({ source }) => source.includes('jupyter_stack')));
    }
  }, panel);

  NotebookActions.executed.connect((_, { notebook, cell }: { notebook: Notebook; cell: Cell }) => {
    if (notebook === panel.content && link.session && !cell.isDisposed) {
      link.tellOrder();
      removeBlankOutputs(cell);
    }
  }, panel);
}

/** A kernel can't take an output back, so it empties one that showed a Python call's progress. */
function removeBlankOutputs({ model }: Cell): void {
  if (isCodeCellModel(model)) {
    const outputs = model.outputs.toJSON();
    const kept = outputs.filter((one) => one.output_type !== 'display_data' || Object.keys(one.data ?? {}).length > 0);
    if (kept.length < outputs.length) {
      model.outputs.fromJSON(kept);
    }
  }
}
