import { Dialog, showDialog } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';

import { Frame } from './protocol';

/** Labelled fields. Their values are places in a list, because a `select` would tidy a name's spaces. */
class Form extends Widget {
  constructor(fields: Record<string, HTMLElement>) {
    super();
    this.addClass('jp-StackForm');
    for (const [text, field] of Object.entries(fields)) {
      const label = this.node.appendChild(document.createElement('label'));
      field.setAttribute('aria-label', text);
      label.append(text, field);
    }
  }
}

function fill(select: HTMLSelectElement, labels: string[], chosen: number): HTMLSelectElement {
  select.replaceChildren(...labels.map((label, place) => new Option(label, String(place))));
  select.selectedIndex = chosen;
  return select;
}

async function ask(title: string, action: string, fields: Record<string, HTMLElement>): Promise<boolean> {
  const buttons = [Dialog.cancelButton(), Dialog.okButton({ label: action })];
  const { button } = await showDialog({ title, body: new Form(fields), buttons, focusNodeSelector: 'input, select' });
  return button.accept;
}

export async function chooseTarget(frames: Frame[]): Promise<{ frame: string; target: string } | null> {
  const labels = frames.map(({ name, rows, columns }) => `${name} (${rows.toLocaleString()} × ${columns.length})`);
  const frame = fill(document.createElement('select'), labels, 0);
  const target = document.createElement('select');
  const columns = () => frames[frame.selectedIndex]?.columns ?? [];
  const offer = () => fill(target, columns(), frames[frame.selectedIndex]?.target ?? 0);
  frame.addEventListener('change', offer);
  offer();
  const accepted = await ask('Insert a %%stack cell', 'Insert', { Frame: frame, Target: target });
  const [name, column] = [frames[frame.selectedIndex]?.name, columns()[target.selectedIndex]];
  return accepted && name !== undefined && column !== undefined ? { frame: name, target: column } : null;
}

export async function chooseReport(stacks: string[], first = ''): Promise<{ stack: string; file: string } | null> {
  const stack = fill(document.createElement('select'), stacks, Math.max(0, stacks.indexOf(first)));
  const file = document.createElement('input');
  const chosen = () => stacks[stack.selectedIndex] ?? '';
  const offer = () => (file.value = `${chosen()}.html`);
  stack.addEventListener('change', offer);
  offer();
  if (!(await ask('Save the HTML report', 'Save', { Stack: stack, 'File, beside the notebook': file }))) {
    return null;
  }
  const name = file.value.trim() || chosen();
  return { stack: chosen(), file: /\.html?$/i.test(name) ? name : `${name}.html` };
}

export async function confirm(title: string, body: string, action: string): Promise<boolean> {
  const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label: action })];
  return (await showDialog({ title, body, buttons, defaultButton: 0 })).button.accept;
}
