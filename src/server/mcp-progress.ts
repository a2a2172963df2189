import type { RunEvent } from '../journal/events.ts';
import type { RunView } from '../journal/view.ts';
import type { Disclosure } from '../runtime/disclosure.ts';

export type SendProgress = (update: { progress: number; total?: number; message: string }) => void;

const TICK_MS = 200;
/** Clients give up on a call that stays silent, and one model call can take minutes. */
const LONGEST_SILENCE_MS = 5000;
const NAMES_SHOWN = 3;

/** Tells a client how far a run has come: at once, then a few times a second at most, however many tasks it has. */
export class Progress {
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  private progress = -1;
  private sentAt = 0;
  private changed = false;

  constructor(
    private readonly run: { id: string; view: RunView },
    private readonly disclosure: Disclosure,
    private readonly send: SendProgress,
  ) {
    this.report();
  }

  apply(event: RunEvent): void {
    this.disclosure.apply(event);
    this.changed ||= event.type === 'task_state';
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    if (this.changed || Date.now() - this.sentAt >= LONGEST_SILENCE_MS) this.report();
  }

  private report(): void {
    const tasks = [...this.run.view.tasks.values()];
    const ended = tasks.filter(({ endedAt }) => endedAt !== undefined).length;
    const running = tasks.filter(({ status }) => status === 'running');
    const names = running.slice(0, NAMES_SHOWN).map(({ id }) => this.disclosure.taskName(id));
    const more = running.length > names.length ? ` and ${running.length - names.length} more` : '';
    const state = tasks.length === 0 ? 'started' : `${ended} of ${tasks.length} tasks ended`;
    // The protocol wants each figure above the last, even when a loop has reopened tasks.
    this.progress = Math.max(ended, this.progress + 0.001);
    this.changed = false;
    this.sentAt = Date.now();
    this.send({
      progress: this.progress,
      total: tasks.length === 0 ? undefined : Math.max(tasks.length, Math.ceil(this.progress)),
      message: `Run ${this.run.id}: ${state}${names.length > 0 ? `; running ${names.join(', ')}${more}` : ''}`,
    });
  }
}
