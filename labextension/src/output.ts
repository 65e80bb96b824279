import { Cell } from '@jupyterlab/cells';
import { IRenderMime, IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';

import { Link } from './link';
import { dashboardKey, MIME_TYPE, Tag, tagOf } from './protocol';

const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
/** Milliseconds at rest in view before an output asks for its dashboard: one that is scrolled past shouldn't. */
const DWELL = 200;
/** Pixels that it may move meanwhile. */
const DRIFT = 40;
/** Milliseconds without a change after which a dashboard counts as drawn. */
const QUIET = 60;
const DRAWING = 'jp-mod-drawing';
const EXPECTING = 'jp-mod-expecting';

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
      this._dwell();
    }
  });

  constructor(
    private readonly _link: Link,
    private readonly _renderers: IRenderMimeRegistry,
  ) {
    super();
    this.addClass('jp-StackOutput');
    _link.changed.connect(this._follow, this);
    this._watcher.observe(this.node);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this._dashboard?.dispose();
    this._report?.dispose();
    this._dashboard = this._report = null;
    this._tag = tagOf(model.data);
    this._asked = false;
    this.node.dataset.state = 'static';
    this.node.style.minHeight = '';
    this.toggleClass(EXPECTING, this._canGoLive);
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
    super.dispose();
  }

  private _dwell(): void {
    const place = this.node.getBoundingClientRect().top;
    this._dwelling = window.setTimeout(() => {
      if (Math.abs(this.node.getBoundingClientRect().top - place) > DRIFT) {
        this._dwell();
      } else {
        this._inView = true;
        this._follow();
      }
    }, DWELL);
  }

  private get _canGoLive(): boolean {
    const isKept = this._tag && this._link.session?.results.includes(this._tag.result);
    return !!isKept && !!this._renderers.getFactory(WIDGET_VIEW);
  }

  /** The id of its cell; empty in a view of the output by itself. */
  private get _cell(): string {
    let widget = this.parent;
    while (widget && !(widget instanceof Cell)) {
      widget = widget.parent;
    }
    return widget && !widget.isDisposed ? (widget as Cell).model.id : '';
  }

  private _follow(): void {
    const tag = this._tag;
    const model = tag ? this._link.session?.dashboards[dashboardKey(tag.result, this._cell)] : undefined;
    if (this._dashboard && this._dashboard.model !== model) {
      this._showReport();
    }
    if (!tag || !this._canGoLive) {
      this._asked = false;
    } else if (this._inView) {
      // Even if it has a dashboard: the kernel closes those that have gone longest unseen.
      if (!this._asked) {
        this._asked = true;
        this._link.askForDashboard(tag.result, this._cell, () => this._inView);
      }
      if (model && !this._dashboard) {
        this._draw(model, tag.notes);
      }
    }
  }

  private _draw(model: string, notes: string[]): void {
    const dashboard = (this._dashboard = new Dashboard(model, notes, this._renderers, () => {
      this._swap('live', () => {
        this._report?.hide();
        dashboard.removeClass(DRAWING);
      });
    }));
    dashboard.addClass(DRAWING);
    this.addWidget(dashboard);
  }

  private _showReport(): void {
    this._swap('static', () => {
      this._dashboard?.dispose();
      this._dashboard = null;
      this._report?.show();
    });
  }

  /** Without a jump: the output doesn't shrink, and if it starts above the view, it grows upwards. */
  private _swap(state: 'live' | 'static', change: () => void): void {
    const before = this.node.getBoundingClientRect();
    this.node.style.minHeight = `${before.height}px`;
    this.removeClass(EXPECTING);
    change();
    this.node.dataset.state = state;
    const scroller = this.node.closest('.jp-WindowedPanel-outer');
    if (scroller && before.height > 0 && before.top < scroller.getBoundingClientRect().top) {
      scroller.scrollTop += this.node.getBoundingClientRect().bottom - before.bottom;
    }
  }
}

/** A widget, drawn out of sight by the notebook's own renderer, which may find no model and say so. */
class Dashboard extends Panel {
  private readonly _watcher: MutationObserver;
  private _settling = 0;

  constructor(
    readonly model: string,
    notes: string[],
    renderers: IRenderMimeRegistry,
    onDrawn: () => void,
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
      window.clearTimeout(this._settling);
      this._settling = window.setTimeout(() => {
        if (view.node.querySelector('.jupyter-widgets .jupyter-widgets')) {
          this._watcher.disconnect();
          onDrawn();
        }
      }, QUIET);
    });
    this._watcher.observe(view.node, { childList: true, subtree: true });
    const data = { [WIDGET_VIEW]: { model_id: model, version_major: 2, version_minor: 0 } };
    view.renderModel(new MimeModel({ data, trusted: true })).catch((error: unknown) => {
      console.warn('jupyter_stack: an output stays static, because its dashboard could not be drawn.', error);
    });
  }

  override dispose(): void {
    window.clearTimeout(this._settling);
    this._watcher.disconnect();
    super.dispose();
  }
}
