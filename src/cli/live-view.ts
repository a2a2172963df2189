import type { RunEvent } from '../journal/events.ts';
import type { RunView } from '../journal/view.ts';
import { clipped } from './columns.ts';
import { noticeLine } from './event-lines.ts';
import { counted } from './figures.ts';
import type { Progress } from './progress.ts';
import { dim, lines, render, type Text } from './styled-text.ts';
import { TaskBoard } from './task-board.ts';
import { type Foot, hasColour, type Terminal } from './terminal.ts';

const FRAME_MS = 100;

/** With more, a thousand failing tasks would push everything else off the screen. */
const MOST_NOTICES = 40;

/**
 * Draws the tasks at the foot of the terminal. The cursor rests on the line above them, so erasing downward from it
 * removes the frame however a resize has wrapped its lines. The cursor is never hidden, since a kill would leave it so.
 */
export class LiveView implements Progress, Foot {
  #board?: TaskBoard;
  #id = '';
  #status?: Text;
  #drawn = '';
  #notices = 0;
  #soon?: NodeJS.Immediate;
  readonly #timer = setInterval(() => this.#draw(), FRAME_MS);

  constructor(
    private readonly terminal: Terminal,
    private readonly brief: boolean,
  ) {
    terminal.foot = this;
  }

  begin(id: string, view: RunView): void {
    this.#id = id;
    this.#board = new TaskBoard(view);
    if (!this.brief) this.terminal.note(dim(`run ${id}`));
  }

  show(event: RunEvent, view: RunView): void {
    this.#board?.apply(event);
    const line = noticeLine(event, view);
    if (line && ++this.#notices <= MOST_NOTICES) this.terminal.note(line);
  }

  end(): void {
    const { terminal } = this;
    if (terminal.foot !== this) return;
    this.erase();
    clearInterval(this.#timer);
    clearImmediate(this.#soon);
    terminal.foot = undefined;
    const unseen = this.#notices - MOST_NOTICES;
    if (unseen > 0) terminal.note(dim(`… and ${counted(unseen, 'more notice')}. See: weir runs show ${this.#id}`));
    if (this.#board && !this.brief) terminal.note(['\n', lines(this.#board.ending(size().columns)), '\n']);
  }

  status(text: Text | undefined): void {
    this.#status = text;
  }

  erase(): void {
    if (!this.#drawn) return;
    this.#drawn = '';
    process.stderr.write('\r\x1b[J');
    this.#soon = setImmediate(() => this.#draw());
  }

  #draw(): void {
    const { columns, rows: height } = size();
    // Under a question there is only the line of totals, so that what it asks about stays in view.
    const rows = this.terminal.asking ? 0 : height;
    const status = this.#status ? [clipped(['  ', this.#status], columns)] : [];
    const frame = [...(this.#board?.frame(columns, rows - 2 - status.length, Date.now()) ?? []), ...status];
    const text = render(lines(frame), hasColour(process.stderr));
    if (text === this.#drawn) return;
    this.#drawn = text;
    // Make room by scrolling, save the cursor, write over the old lines (clearing them first would flicker), go back.
    const room = text ? `${'\x1bD'.repeat(frame.length)}\x1b[${frame.length}A` : '';
    const body = text ? `\n${text.replaceAll('\n', '\x1b[K\n')}` : '';
    // A stray Enter moves the cursor onto the old frame's first line.
    const stray = this.terminal.asking ? '' : '\r\x1b[K';
    process.stderr.write(`${stray}${room}\x1b7${body}\x1b[J\x1b8`);
  }
}

/** The last column stays empty, since terminals differ on when a full line wraps. */
function size(): { columns: number; rows: number } {
  return { columns: (process.stderr.columns || 80) - 1, rows: process.stderr.rows || 24 };
}
