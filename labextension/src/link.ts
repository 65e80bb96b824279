import { ISessionContext } from '@jupyterlab/apputils';
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { JSONObject, PromiseDelegate, UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { COMM, KernelSays, MIME_TYPE, Progress, Requests, Session, VERSION } from './protocol';

const LOADS = /^%(?:re)?load_ext\s+jupyter_stack\s*(#.*)?$/m;
const GONE: Kernel.Status[] = ['restarting', 'autorestarting', 'terminating', 'dead'];

export type Standing = 'no kernel' | 'asking' | 'not loaded' | 'other version' | 'connected';

/** The kernel restarted or went away before it answered. */
export class Unanswered extends Error {}

/**
 * What a notebook's kernel has said about its session, and the way to ask it for more.
 *
 * Messages are written and read directly, without an `IComm`. That would go through a subshell, and
 * so read the session from another thread while a cell is changing it.
 */
export class Link {
  private static readonly _all = new WeakMap<ISessionContext, Link>();

  static of(context: ISessionContext): Link {
    const link = Link._all.get(context) ?? new Link(context);
    Link._all.set(context, link);
    return link;
  }

  readonly changed = new Signal<this, void>(this);
  standing: Standing = 'no kernel';
  session: Session | null = null;
  progress: Progress | null = null;
  /** The ids of the notebook's cells that hold code, from the top. */
  order: (() => string[]) | null = null;

  private readonly _waiting = new Map<string, PromiseDelegate<unknown>>();
  private _process = '';
  /** The order that the kernel has; null until it has been greeted. */
  private _told: string | null = null;
  private _turn: Promise<void> = Promise.resolve();
  private _probing: Kernel.IFuture<KernelMessage.IShellMessage, KernelMessage.IShellMessage> | null = null;

  private constructor(private readonly _context: ISessionContext) {
    _context.kernelChanged.connect(this._onKernel, this);
    _context.statusChanged.connect(this._onStatus, this);
    _context.iopubMessage.connect(this._onPublished, this);
    _context.disposed.connect(() => this._forget('no kernel'));
    this._onKernel();
  }

  /** Ask the kernel. It answers between cells, however long those take. */
  async request<K extends keyof Requests>(kind: K, args: Requests[K]['args']): Promise<Requests[K]['value']> {
    const id = UUID.uuid4();
    const answer = new PromiseDelegate<unknown>();
    if (!this._send({ kind, args, id })) {
      throw new Unanswered('The notebook has no kernel.');
    }
    this._waiting.set(id, answer);
    return (await answer.promise) as Requests[K]['value'];
  }

  /**
   * Send the order of the cells, if it has changed. The kernel takes messages in turn, so it has the order before
   * any cell that is run after this. `isExpected` sends it to a kernel that has not answered yet.
   */
  tellOrder(isExpected = false): void {
    const [notebook, cells] = [this._context.session?.id, this.order?.()];
    const isListening = this._told !== null || (isExpected && this.standing === 'asking');
    if (isListening && notebook && cells && cells.join() !== this._told) {
      this._told = cells.join();
      this._send({ kind: 'order', args: { notebook, cells } });
    }
  }

  /** One at a time, so that outputs which have left the view while the kernel was busy cost it nothing. */
  askForDashboard(result: string, cell: string, isWanted: () => boolean): void {
    this._turn = this._turn
      .then(async () => {
        if (isWanted()) {
          await this.request('dashboard', { result, cell });
        }
      })
      .catch((error: unknown) => {
        if (!(error instanceof Unanswered)) {
          console.warn('jupyter_stack: an output stays static, because its dashboard failed.', error);
        }
      });
  }

  private get _kernel(): Kernel.IKernelConnection | null {
    const kernel = this._context.session?.kernel;
    return kernel && !kernel.isDisposed && kernel.status !== 'dead' ? kernel : null;
  }

  private _send(request: { kind: keyof Requests; args?: JSONObject; id?: string }): boolean {
    const kernel = this._kernel;
    kernel?.sendShellMessage(
      KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
        msgType: 'comm_msg',
        channel: 'shell',
        session: kernel.clientId,
        username: kernel.username,
        content: { comm_id: COMM, data: { version: VERSION, ...request } },
      }),
    );
    return kernel !== null;
  }

  private _greet(): void {
    this._told = '';
    this._send({ kind: 'hello' });
    this.tellOrder();
  }

  /** Writing to a comm that isn't there would make every other kernel log a warning, so look first. */
  private _probe(): void {
    const kernel = this._kernel;
    if (!kernel) {
      return;
    }
    const message = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
      msgType: 'comm_info_request',
      channel: 'shell',
      session: kernel.clientId,
      username: kernel.username,
      content: { target_name: COMM },
    });
    const known = this.session;
    const probe = (this._probing = kernel.sendShellMessage(message, true));
    probe.onReply = (reply) => {
      if (this._probing !== probe) {
        return;
      }
      this._probing = null;
      if (COMM in ((reply.content as { comms?: object }).comms ?? {})) {
        this._greet();
      } else if (this.session === known) {
        this._forget('not loaded');
      }
    };
  }

  private _forget(standing: Standing): void {
    this.standing = standing;
    this.session = this.progress = this._probing = this._told = null;
    this._waiting.forEach((answer) => answer.reject(new Unanswered('The kernel stopped before it answered.')));
    this._waiting.clear();
    this.changed.emit();
  }

  private _onKernel(): void {
    const kernel = this._kernel;
    this._forget(kernel ? 'asking' : 'no kernel');
    kernel?.anyMessage.connect(this._onTraffic, this);
    kernel?.connectionStatusChanged.connect(this._onConnection, this);
    this._probe();
  }

  private _onStatus(_: unknown, status: Kernel.Status): void {
    if (GONE.includes(status)) {
      this._forget(status.endsWith('restarting') ? 'not loaded' : 'no kernel');
    }
  }

  /** A restarted kernel may load the extension from its profile, and a dropped connection loses messages. */
  private _onConnection(_: unknown, status: Kernel.ConnectionStatus): void {
    if (status === 'connected' && !this._probing) {
      this._probe();
    }
  }

  /** Run All queues every cell at once. Queued right behind `%load_ext`, a greeting is in time for the first fit. */
  private _onTraffic(_: unknown, { msg, direction }: Kernel.IAnyMessageArgs): void {
    if (direction === 'send' && msg.header.msg_type === 'execute_request' && this.standing !== 'connected') {
      const { code } = (msg as KernelMessage.IExecuteRequestMsg).content;
      if (LOADS.test(code)) {
        this._greet();
      } else if (code.includes('jupyter_stack')) {
        this._probe();
      }
    }
  }

  private _onPublished(_: unknown, message: KernelMessage.IMessage): void {
    // When another page restarts the kernel, this one is not told.
    if (this.session && message.header.session !== this._process) {
      this._forget('not loaded');
    }
    if (KernelMessage.isCommMsgMsg(message) && message.content.comm_id === COMM) {
      this._process = message.header.session;
      this._hear(message.content.data as KernelSays);
    } else if (this.standing === 'not loaded' && !this._probing) {
      // It was loaded in a way that this page didn't see: by a console, or by a script.
      if (MIME_TYPE in ((message.content as { data?: object }).data ?? {})) {
        this._probe();
      }
    }
  }

  private _hear(message: KernelSays): void {
    if (message.version !== VERSION) {
      this._forget('other version');
    } else if (message.kind === 'state') {
      this.standing = 'connected';
      this._told ??= '';
      this.tellOrder();
      this.session = message.session;
      this.changed.emit();
    } else if (message.kind === 'progress') {
      this.progress = message.progress;
      this.changed.emit();
    } else if (message.kind === 'reply') {
      const answer = this._waiting.get(message.id);
      this._waiting.delete(message.id);
      if (message.error === undefined) {
        answer?.resolve(message.value);
      } else {
        answer?.reject(new Error(message.error));
      }
    }
  }
}
