import { JupyterFrontEnd } from '@jupyterlab/application';
import { ICommandPalette, Notification, showErrorMessage } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Contents, ServerConnection } from '@jupyterlab/services';
import { addIcon, clearIcon, codeIcon, LabIcon, runIcon, saveIcon } from '@jupyterlab/ui-components';

import { insertCell, resultsOf } from './cells';
import { chooseReport, chooseTarget, confirm } from './dialogs';
import { Link } from './link';

export const CATEGORY = 'Stack';

interface Command {
  label: string;
  icon: LabIcon;
  isEnabled: (link: Link) => boolean;
  run: (panel: NotebookPanel, link: Link, contents: Contents.IManager) => Promise<void>;
}

const reportable = (link: Link) => link.session?.stacks.filter((one) => one.summary).map((one) => one.name) ?? [];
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
    isEnabled: (link) => Object.keys(link.session?.dashboards ?? {}).length > 0,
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
    await insertCell(panel, await patiently(link.request('cell', choice)), panel.content.activeCellIndex);
  }
}

async function insertWhatIf(panel: NotebookPanel, link: Link): Promise<void> {
  const notebook = panel.content;
  const results = [...resultsOf(notebook.activeCell), ...(link.touched ? [link.touched] : [])];
  const whatIf = await patiently(link.request('what_if', { results }));
  if (!whatIf) {
    tell('There is no what-if yet. Change a control in a dashboard first.');
    return;
  }
  // Right below its dashboard, the line meets the same stack under Run All that the what-if did.
  const shown = [notebook.activeCell, ...notebook.widgets].find((cell) => resultsOf(cell).includes(whatIf.result));
  await insertCell(panel, whatIf.line, shown ? notebook.widgets.indexOf(shown) : notebook.activeCellIndex);
}

async function saveReport(panel: NotebookPanel, link: Link, contents: Contents.IManager): Promise<void> {
  const choice = await chooseReport(reportable(link));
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
  const cache = link.session?.cache;
  const what = cache ? `${cache.size} of fits in ${cache.folder}` : 'every cached fit';
  const body = `This deletes ${what}, for all notebooks. Stacks keep their results, and are fitted again when they next change.`;
  if (await confirm('Clear the cache?', body, 'Clear')) {
    await patiently(link.request('clear_cache', {}));
  }
}
