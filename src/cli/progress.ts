import type { RunEvent } from '../journal/events.ts';
import type { RunView } from '../journal/view.ts';
import { noticeLine, progressLine } from './event-lines.ts';
import type { Terminal } from './terminal.ts';

/** Shows one run on stderr while it goes. */
export interface Progress {
  begin(id: string, view: RunView): void;
  show(event: RunEvent, view: RunView): void;
  /** May be called twice. */
  end(): void;
}

/** A live view in a terminal, and plain lines elsewhere. `brief` leaves nothing behind but notices. */
export async function progressFor(terminal: Terminal, brief: boolean): Promise<Progress> {
  if (terminal.live) return new (await import('./live-view.ts')).LiveView(terminal, brief);
  return {
    begin: (id) => brief || terminal.note(`run: ${id}`),
    show(event, view) {
      const line = (brief ? noticeLine : progressLine)(event, view);
      if (line) terminal.note(line);
    },
    end() {},
  };
}
