import { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { LabIcon, ReactWidget } from '@jupyterlab/ui-components';
import React from 'react';

import { codeCells, Difference, differences, editCell, lineNow } from './cells';
import { CommandId, COMMANDS } from './commands';
import { Link, Standing, Unanswered } from './link';
import { Cache, Learner, Progress, Stack, Summary } from './protocol';

const stackIcon = new LabIcon({
  name: 'jupyter-stack:stack',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16"><g class="jp-icon3" fill="#616161">
    <path d="M12 2 22 7.5 12 13 2 7.5z"/><path d="m4 10.9 8 4.4 8-4.4 2 1.1-10 5.5L2 12z"/>
    <path d="m4 15.4 8 4.4 8-4.4 2 1.1L12 22 2 16.5z"/></g></svg>`,
});

const ADVICE: Record<Standing, React.ReactNode> = {
  'no kernel': 'This notebook has no kernel. Its outputs show the stored reports.',
  asking: 'Waiting for the kernel…',
  'not loaded': (
    <>
      To start, run <code>%load_ext jupyter_stack</code> in a cell.
    </>
  ),
  'other version':
    'The kernel and the Jupyter server have different versions of jupyter_stack, so outputs stay static. ' +
    'Install the same version for both.',
  connected: (
    <>
      There is no stack yet. Start one with <code>%%stack DATA --target COL</code>.
    </>
  ),
};

/** The session of the notebook in front. */
export class SessionPanel extends ReactWidget {
  private _link: Link | null = null;
  private _notebook: NotebookPanel | null = null;
  private _isCatchingUp = false;

  constructor(
    private readonly _app: JupyterFrontEnd,
    private readonly _notebooks: INotebookTracker,
  ) {
    super();
    this.id = 'jupyter-stack-panel';
    this.title.icon = stackIcon;
    this.title.caption = 'Stacks';
    this.addClass('jp-StackPanel');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', 'Stacks');
    _notebooks.currentChanged.connect(this._onNotebook, this);
    this._onNotebook();
  }

  protected override onAfterShow(): void {
    this._catchUp();
    this.update();
  }

  protected override onActivateRequest(): void {
    this.node.querySelector<HTMLElement>('button:enabled')?.focus();
  }

  protected override render(): React.JSX.Element {
    const [notebook, link] = [this._notebooks.currentWidget, this._link];
    if (!notebook || !link) {
      return <p className="jp-StackPanel-advice">Open a notebook to see its stacks.</p>;
    }
    const { session, progress, standing } = link;
    const button = (id: CommandId) => (
      <CommandButton id={id} enabled={COMMANDS[id].isEnabled(link)} run={() => void this._app.commands.execute(id)} />
    );
    return (
      <>
        <h2 title={notebook.context.path}>Stacks in {PathExt.basename(notebook.context.path)}</h2>
        <div className="jp-StackPanel-body" data-standing={standing}>
          {progress && <ProgressView progress={progress} />}
          {!!session?.cells.length && (
            <DifferencesView
              cells={differences(notebook, session)}
              goTo={({ index }) => void editCell(notebook, index)}
            />
          )}
          {session?.stacks.map((stack) => (
            <StackView key={stack.name} stack={stack} goTo={(learner) => goTo(notebook, link, learner)} />
          ))}
          {!session?.stacks.length && !progress && <p className="jp-StackPanel-advice">{ADVICE[standing]}</p>}
          {standing === 'not loaded' && button('jupyter-stack:insert-load')}
        </div>
        {session && (
          <footer>
            {button('jupyter-stack:insert-cell')}
            {button('jupyter-stack:insert-what-if')}
            {button('jupyter-stack:save-report')}
            {button('jupyter-stack:clear-cache')}
            {session.cache && <CacheView cache={session.cache} />}
          </footer>
        )}
      </>
    );
  }

  private _onNotebook(): void {
    const notebook = this._notebooks.currentWidget;
    this._link?.changed.disconnect(this._onSession, this);
    this._notebook?.content.modelContentChanged.disconnect(this._onEdit, this);
    this._notebook = notebook;
    this._link = notebook && Link.of(notebook.sessionContext);
    this._link?.changed.connect(this._onSession, this);
    notebook?.content.modelContentChanged.connect(this._onEdit, this);
    notebook?.context.pathChanged.connect(this.update, this);
    this._isCatchingUp = false;
    this._catchUp();
    this.update();
  }

  private _onEdit(): void {
    if (this.isVisible) {
      this.update();
    }
  }

  private _onSession(): void {
    if (this._link?.session?.stacks.some((stack) => stack.isBehind)) {
      this._catchUp();
    }
    this.update();
  }

  /** Only while it is in view, since this makes the kernel work. */
  private _catchUp(): void {
    if (this.isVisible && this._link?.session && !this._isCatchingUp) {
      this._isCatchingUp = true;
      this._link
        .request('catch_up', {})
        .catch((error: unknown) => {
          if (!(error instanceof Unanswered)) {
            console.warn('jupyter_stack: the panel could not be brought up to date.', error);
          }
        })
        .finally(() => (this._isCatchingUp = false));
    }
  }
}

function goTo(notebook: NotebookPanel, link: Link, { name, cell, line }: Learner): void {
  const written = codeCells(notebook).find(({ id }) => id === cell);
  const ran = link.session?.cells.find(({ id }) => id === cell);
  if (!written || !ran) {
    Notification.info(`The cell that declared ${name} is not in this notebook.`, { autoClose: 6000 });
  } else {
    void editCell(notebook, written.index, line ? lineNow(ran.source, line, written.source) : 1);
  }
}

function DifferencesView({ cells, goTo }: { cells: Difference[]; goTo: (cell: Difference) => void }) {
  if (cells.length === 0) {
    return null;
  }
  return (
    <section className="jp-StackPanel-differences">
      <h3>The stacks don't have these cells as they are written</h3>
      {cells.map((cell) => (
        <button key={cell.id} title={cell.source} onClick={() => goTo(cell)}>
          Cell {cell.index + 1}: {cell.how}
          <code>
            {
              cell.source
                .replace(/^\s*%%stack\s*\n/, '')
                .trim()
                .split('\n')[0]
            }
          </code>
        </button>
      ))}
    </section>
  );
}

function CommandButton({ id, enabled, run }: { id: CommandId; enabled: boolean; run: () => void }) {
  const { label, icon } = COMMANDS[id];
  return (
    <button className="jp-StackPanel-command" disabled={!enabled} onClick={run}>
      <icon.react tag="span" />
      {label}
    </button>
  );
}

function ProgressView({ progress: { learners, secondsLeft } }: { progress: Progress }) {
  const sum = (count: 'done' | 'total') => learners.reduce((total, learner) => total + learner[count], 0);
  const seconds = Math.max(1, Math.round(secondsLeft ?? 0));
  const left = seconds > 100 ? `${Math.round(seconds / 60)} min` : `${seconds} s`;
  return (
    <section className="jp-StackPanel-progress">
      <h3>
        Fitting: {sum('done')} of {sum('total')} done{secondsLeft !== null && `, about ${left} left`}
      </h3>
      {learners.map(({ name, done, total }) => (
        <label key={name}>
          <span title={name}>{name}</span>
          <progress value={done} max={total} />
          {done}/{total}
        </label>
      ))}
    </section>
  );
}

function StackView({ stack, goTo }: { stack: Stack; goTo: (learner: Learner) => void }) {
  const { name, summary, isBehind, error } = stack;
  return (
    <details className="jp-StackPanel-stack" data-behind={isBehind} open>
      <summary>{name}</summary>
      {isBehind && <p role="status">Out of date, until the kernel is free.</p>}
      {summary ? <SummaryView summary={summary} goTo={goTo} /> : !isBehind && <p>{error ?? 'No learners yet.'}</p>}
    </details>
  );
}

function SummaryView({ summary, goTo }: { summary: Summary; goTo: (learner: Learner) => void }) {
  return (
    <>
      <dl>
        <dt>Target</dt>
        <dd>{summary.target}</dd>
        <dt>Data</dt>
        <dd>{summary.data}</dd>
        <dt>Folds</dt>
        <dd>{summary.folds}</dd>
      </dl>
      <p>{summary.verdict}</p>
      <table>
        <thead>
          <tr>
            <th scope="col">learner</th>
            <th scope="col">{summary.metric}</th>
            <th scope="col">weight</th>
            <th scope="col">fits</th>
          </tr>
        </thead>
        <tbody>
          {summary.learners.map((learner) => (
            <tr key={learner.name} className={learner.isEnsemble ? 'jp-mod-ensemble' : undefined}>
              <th scope="row">
                {learner.cell ? (
                  <button title={`Go to the cell that declared ${learner.name}`} onClick={() => goTo(learner)}>
                    {learner.name}
                  </button>
                ) : (
                  learner.name
                )}
              </th>
              <td>{learner.score}</td>
              <td>{learner.weight}</td>
              <td>{learner.origin}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

function CacheView({ cache: { folder, entries, size, limit } }: { cache: Cache }) {
  return (
    <p className="jp-StackPanel-cache" title={`${folder} (entries: ${entries.toLocaleString()})`}>
      Cache: {size} of {limit}
    </p>
  );
}
