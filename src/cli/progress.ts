import { excerpt } from '../base/text.ts';
import type { RunEvent } from '../journal/events.ts';
import type { RunView } from '../journal/view.ts';
import { noticeLine, progressLine } from './event-lines.ts';
import { dim } from './styled-text.ts';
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
  // A task starts with its first call. Until then it may yet be skipped, or wait for a person or in a queue.
  const started = new Set<string>();
  return {
    begin: (id) => brief || terminal.note(`run: ${id}`),
    show(event, view) {
      if (event.type === 'task_state') started.delete(event.task);
      else if (
        !brief &&
        (event.type === 'model_started' || event.type === 'tool_started') &&
        !started.has(event.task)
      ) {
        started.add(event.task);
        terminal.note([dim('started'), `: ${excerpt(event.task)}`]);
      }
      const line = (brief ? noticeLine : progressLine)(event, view);
      if (line) terminal.note(line);
    },
    end() {},
  };
}
