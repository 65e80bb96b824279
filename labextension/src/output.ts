import { IRenderMime, IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';

import { Link } from './link';
import { MIME_TYPE, Tag, tagOf } from './protocol';

const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
/** Milliseconds in view before an output asks for its dashboard: one that is scrolled past shouldn't. */
const DWELL = 250;

/** A `%%stack` output: the stored report, with the dashboard in its place for as long as the kernel has one. */
export class StackOutput extends Panel implements IRenderMime.IRenderer {
  private _tag: Tag | null = null;
  private _report: Widget | null = null;
  private _dashboard: Dashboard | null = null;
  private _inView = false;
  private _asked = false;
  private _dwelling = 0;
  private readonly _watcher = new IntersectionObserver((entries) => {
    window.clearTimeout(this._dwelling);
    this._inView = this._asked = false;
    if (entries.at(-1)?.isIntersecting) {
      this._dwelling = window.setTimeout(() => {
        this._inView = true;
        this._follow();
      }, DWELL);
    }
  });

  constructor(
    private readonly _link: Link,
    private readonly _renderers: IRenderMimeRegistry,
  ) {
    super();
    this.addClass('jp-StackOutput');
    this.node.dataset.state = 'static';
    for (const event of ['pointerdown', 'focusin']) {
      this.node.addEventListener(event, () => (_link.touched = this._tag?.result ?? null), { capture: true });
    }
    _link.changed.connect(this._follow, this);
    this._watcher.observe(this.node);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this._showReport();
    this._report?.dispose();
    this._report = null;
    this._tag = tagOf(model.data);
    this._asked = false;
    const rest = Object.fromEntries(Object.entries(model.data).filter(([type]) => type !== MIME_TYPE));
    const type = this._renderers.preferredMimeType(rest, model.trusted ? 'any' : 'ensure');
    if (type) {
      const report = (this._report = this._renderers.createRenderer(type));
      this.addWidget(report);
      await report.renderModel(model);
    }
    this._follow();
  }

  override dispose(): void {
    window.clearTimeout(this._dwelling);
    this._watcher.disconnect();
    this._inView = false;
    this._dashboard?.dispose();
    super.dispose();
  }

  private _follow(): void {
    const [tag, session] = [this._tag, this._link.session];
    const model = tag ? session?.dashboards[tag.result] : undefined;
    if (this._dashboard && this._dashboard.model !== model) {
      this._showReport();
    }
    if (!tag || !session?.results.includes(tag.result) || !this._renderers.getFactory(WIDGET_VIEW)) {
      this._asked = false;
    } else if (this._inView) {
      // Even if it has a dashboard: the kernel closes those that have gone longest unseen.
      if (!this._asked) {
        this._asked = true;
        this._link.askForDashboard(tag.result, () => this._inView);
      }
      if (model && !this._dashboard) {
        this._dashboard = new Dashboard(model, tag.notes, this._renderers, (drawn) => this._showDashboard(drawn));
      }
    }
  }

  private _showDashboard(dashboard: Dashboard): void {
    // It fills in over several frames, and the cells below must not move up meanwhile.
    this.node.style.minHeight = `${this.node.getBoundingClientRect().height}px`;
    this._report?.hide();
    this.addWidget(dashboard);
    this.node.dataset.state = 'live';
  }

  private _showReport(): void {
    this._dashboard?.dispose();
    this._dashboard = null;
    this._report?.show();
    this.node.style.minHeight = '';
    this.node.dataset.state = 'static';
  }
}

/** A widget, drawn off the page by the notebook's own renderer, which may find no model and say so. */
class Dashboard extends Panel {
  private readonly _watcher: MutationObserver;

  constructor(
    readonly model: string,
    notes: string[],
    renderers: IRenderMimeRegistry,
    onDrawn: (dashboard: Dashboard) => void,
  ) {
    super();
    this.addClass('jp-StackOutput-dashboard');
    for (const text of notes) {
      const note = new Widget({ node: document.createElement('p') });
      note.addClass('jp-StackOutput-note');
      note.node.textContent = text;
      this.addWidget(note);
    }
    const view = renderers.createRenderer(WIDGET_VIEW);
    this.addWidget(view);
    // After a reload, `renderModel` returns at once, and draws later when the kernel's widgets are restored.
    this._watcher = new MutationObserver(() => {
      if (view.node.querySelector('.jupyter-widgets')) {
        this._watcher.disconnect();
        onDrawn(this);
      }
    });
    this._watcher.observe(view.node, { childList: true, subtree: true });
    const data = { [WIDGET_VIEW]: { model_id: model, version_major: 2, version_minor: 0 } };
    view.renderModel(new MimeModel({ data, trusted: true })).catch((error: unknown) => {
      console.warn('jupyter_stack: an output stays static, because its dashboard could not be drawn.', error);
    });
  }

  override dispose(): void {
    this._watcher.disconnect();
    super.dispose();
  }
}
