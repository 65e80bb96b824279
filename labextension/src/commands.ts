import { JupyterFrontEnd } from '@jupyterlab/application';
import { ICommandPalette, Notification, showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Contents, ServerConnection } from '@jupyterlab/services';
import { addIcon, clearIcon, codeIcon, LabIcon, runIcon, saveIcon } from '@jupyterlab/ui-components';

import { codeCells, insertCell } from './cells';
import { chooseReport, chooseTarget, confirm } from './dialogs';
import { Link } from './link';

export const CATEGORY = 'Stack';

interface Command {
  label: string;
  icon: LabIcon;
  isEnabled: (link: Link) => boolean;
  run: (panel: NotebookPanel, link: Link, contents: Contents.IManager) => Promise<void>;
}

const reportable = (link: Link) =>
  link.session?.stacks.filter((one) => one.summary ?? one.error ?? one.isBehind).map((one) => one.name) ?? [];
const tell = (message: string) => Notification.info(message, { autoClose: 6000 });

export const COMMANDS = {
  'jupyter-stack:insert-load': {
    label: 'Insert the %load_ext Cell',
    icon: runIcon,
    isEnabled: (link) => !link.session,
    run: (panel) => insertCell(panel, '%load_ext jupyter_stack', panel.content.activeCellIndex),
  },
  'jupyter-stack:insert-cell': {
    label: 'Insert a %%stack Cell…',
    icon: addIcon,
    isEnabled: (link) => !!link.session,
    run: insertStack,
  },
  'jupyter-stack:insert-what-if': {
    label: 'Insert the What-If as a Cell',
    icon: codeIcon,
    isEnabled: (link) => reportable(link).length > 0,
    run: insertWhatIf,
  },
  'jupyter-stack:save-report': {
    label: 'Save the HTML Report…',
    icon: saveIcon,
    isEnabled: (link) => reportable(link).length > 0,
    run: saveReport,
  },
  'jupyter-stack:clear-cache': {
    label: 'Clear the Cache of Fits…',
    icon: clearIcon,
    isEnabled: (link) => !!link.session,
    run: clearCache,
  },
} satisfies Record<string, Command>;

export type CommandId = keyof typeof COMMANDS;

export function addCommands(app: JupyterFrontEnd, notebooks: INotebookTracker, palette: ICommandPalette | null): void {
  for (const [id, { label, icon, isEnabled, run }] of Object.entries<Command>(COMMANDS)) {
    app.commands.addCommand(id, {
      label,
      icon: (args) => (args.isPalette ? undefined : icon),
      describedBy: { args: { type: 'object', properties: {} } },
      isEnabled: () => !!notebooks.currentWidget && isEnabled(Link.of(notebooks.currentWidget.sessionContext)),
      execute: async () => {
        const panel = notebooks.currentWidget;
        const link = panel && Link.of(panel.sessionContext);
        if (!panel || !link || !isEnabled(link)) {
          return;
        }
        try {
          await run(panel, link, app.serviceManager.contents);
        } catch (error) {
          await showErrorMessage(label.replace('…', ''), error instanceof Error ? error.message : String(error));
        }
      },
    });
    palette?.addItem({ command: id, category: CATEGORY, args: { isPalette: true } });
  }
}

/** The kernel answers between cells. Say so if that is long, or the command would seem to do nothing. */
async function patiently<T>(answer: Promise<T>): Promise<T> {
  let notice: string | undefined;
  const timer = window.setTimeout(() => {
    notice = Notification.emit('Waiting for the kernel…', 'in-progress', { autoClose: false });
  }, 1000);
  try {
    return await answer;
  } finally {
    window.clearTimeout(timer);
    if (notice) {
      Notification.dismiss(notice);
    }
  }
}

async function insertStack(panel: NotebookPanel, link: Link): Promise<void> {
  const frames = await patiently(link.request('frames', {}));
  if (frames.length === 0) {
    tell('The kernel has no data frame yet. Read one into a variable with pandas or Polars.');
    return;
  }
  const choice = await chooseTarget(frames);
  if (choice) {
    const cells = codeCells(panel);
    const { source, below } = await patiently(
      link.request('cell', { ...choice, sources: cells.map((one) => one.source) }),
    );
    await insertCell(panel, source, Math.max(panel.content.activeCellIndex, cells[below]?.index ?? -1));
  }
}

async function insertWhatIf(panel: NotebookPanel, link: Link): Promise<void> {
  const notebook = panel.content;
  const whatIf = await patiently(link.request('what_if', { cell: notebook.activeCell?.model.id ?? '' }));
  if (!whatIf) {
    tell('There is no what-if yet. Change a control in a dashboard first.');
    return;
  }
  // Right below its dashboard, the line meets the same stack under Run All that the what-if did.
  const shown = notebook.widgets.findIndex((cell) => cell.model.id === whatIf.cell);
  await insertCell(panel, whatIf.line, shown < 0 ? notebook.widgets.length - 1 : shown);
}

/** The stack that the active cell names, or else the one that it or the nearest cell above declares. */
function activeStack(panel: NotebookPanel, link: Link): string | undefined {
  const cells = codeCells(panel).filter(({ index }) => index <= panel.content.activeCellIndex);
  for (const { id, source } of cells.reverse()) {
    const magic = /^\s*%%?stack\b.*/m.exec(source)?.[0];
    const words = magic
      ? [/--name[ =]\s*["']?([^\s"']+)/.exec(magic)?.[1] ?? 'stack']
      : source.split(/[^\p{L}\p{N}_]+/u);
    const names = [...(link.session?.cells.find((one) => one.id === id)?.stacks ?? []), ...words];
    const found = names.find((name) => reportable(link).includes(name));
    if (found) {
      return found;
    }
  }
  return undefined;
}

async function saveReport(panel: NotebookPanel, link: Link, contents: Contents.IManager): Promise<void> {
  const choice = await chooseReport(reportable(link), activeStack(panel, link));
  if (!choice) {
    return;
  }
  const path = contents.resolvePath(panel.context.path, `../${choice.file}`);
  if ((await exists(contents, path)) && !(await confirm('Overwrite the file?', `${path} exists.`, 'Overwrite'))) {
    return;
  }
  const content = await patiently(link.request('report', { stack: choice.stack }));
  await contents.save(path, { type: 'file', format: 'text', content });
  Notification.success(`Saved ${path}`, { autoClose: 6000 });
}

/** By listing its folder: the browser logs a request for a missing file as an error. */
async function exists(contents: Contents.IManager, path: string): Promise<boolean> {
  const folder = contents.resolvePath(path, '..');
  try {
    const files = (await contents.get(folder)).content as Contents.IModel[];
    return files.some((file) => file.name.toLowerCase() === PathExt.basename(contents.localPath(path)).toLowerCase());
  } catch (error) {
    const missing = error instanceof ServerConnection.ResponseError && error.response.status === 404;
    throw missing ? new Error(`There is no folder ${folder}.`) : error;
  }
}

async function clearCache(_: NotebookPanel, link: Link): Promise<void> {
  await patiently(link.request('catch_up', {})); // other notebooks share the cache
  const cache = link.session?.cache;
  const what = cache ? `${cache.size} of fits in ${cache.folder}` : 'every cached fit';
  const body = `This deletes ${what}, for all notebooks. Stacks keep their results, and are fitted again when they next change.`;
  if (await confirm('Clear the cache?', body, 'Clear')) {
    await patiently(link.request('clear_cache', {}));
    Notification.success(`Cleared the cache${cache ? `, which held ${cache.size}` : ''}.`, { autoClose: 6000 });
  }
}
