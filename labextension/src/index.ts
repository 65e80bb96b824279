import { ILayoutRestorer, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { EditorExtensionRegistry, IEditorExtensionRegistry } from '@jupyterlab/codemirror';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { DisposableDelegate } from '@lumino/disposable';

import { addCommands, CATEGORY } from './commands';
import { highlighting } from './highlight';
import { keepKeysInDashboards } from './keys';
import { Link } from './link';
import { followCells } from './order';
import { StackOutput } from './output';
import { SessionPanel } from './panel';
import { MIME_TYPE } from './protocol';

const outputs: JupyterFrontEndPlugin<void> = {
  id: 'jupyter_stack:outputs',
  description:
    "Tells the kernel the cells' order, and turns a stored report into the dashboard while the kernel has it.",
  autoStart: true,
  activate: (app) => {
    keepKeysInDashboards();
    // A renderer for each notebook, since it needs that notebook's kernel.
    app.docRegistry.addWidgetExtension('Notebook', {
      createNew: (panel: NotebookPanel) => {
        const [link, { rendermime }] = [Link.of(panel.sessionContext), panel.content];
        followCells(panel, link);
        const createRenderer = () => new StackOutput(link, rendermime);
        // Not safe: an untrusted output gets Lab's sanitized HTML, and never reaches the kernel.
        rendermime.addFactory({ safe: false, mimeTypes: [MIME_TYPE], createRenderer }, 0);
        return new DisposableDelegate(() => rendermime.removeMimeType(MIME_TYPE));
      },
    });
  },
};

const session: JupyterFrontEndPlugin<void> = {
  id: 'jupyter_stack:session',
  description: "A panel and commands for the notebook's stacks.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate: (app, notebooks: INotebookTracker, palette: ICommandPalette | null, restorer: ILayoutRestorer | null) => {
    addCommands(app, notebooks, palette);
    const panel = new SessionPanel(app, notebooks);
    app.shell.add(panel, 'left', { rank: 450, type: 'Stacks' });
    restorer?.add(panel, panel.id);
    const command = 'jupyter-stack:show-panel';
    app.commands.addCommand(command, {
      label: 'Show the Stacks Panel',
      describedBy: { args: { type: 'object', properties: {} } },
      execute: () => app.shell.activateById(panel.id),
    });
    palette?.addItem({ command, category: CATEGORY });
  },
};

const header: JupyterFrontEndPlugin<void> = {
  id: 'jupyter_stack:highlighting',
  description: 'Highlights the %%stack and %stack lines.',
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate: (_, extensions: IEditorExtensionRegistry) => {
    extensions.addExtension({
      name: 'jupyter-stack-header',
      factory: ({ inline }) => (inline ? EditorExtensionRegistry.createImmutableExtension(highlighting) : null),
    });
  },
};

export default [outputs, session, header];
