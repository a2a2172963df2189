import type { Command } from '../engine/machine.ts';
import { Nest } from '../engine/nest.ts';
import type { EventBody } from '../journal/events.ts';

/** A run's machine, fed from its history. Every host brings it up to date in this one way. */
export class Course extends Nest {
  private started = false;
  /** A sitting has ended on the ending, so the person has seen it. */
  private reported = false;

  /** Replays the history, and gives the events that open a new sitting. The host then starts all that is `open`. */
  begin(history: EventBody[], { retry = true } = {}): EventBody[] {
    for (const event of history) this.recall(event);
    const opening: EventBody[] = [{ type: 'run_started' }];
    if (this.ending?.status === 'failed' && this.reported && retry) opening.push({ type: 'retry' });
    return opening.flatMap((event) => [event].concat(notesIn(this.recall(event))));
  }

  /** Takes in an event of the history. */
  recall(event: EventBody): Command[] {
    if (event.type === 'job_ended') return this.settle(event.job, event.record.outcome);
    if (event.type === 'run_ended') this.reported = !!this.ending;
    if (event.type === 'retry') {
      this.reported = false;
      return this.setOff('retry');
    }
    if (event.type !== 'run_started' || this.started) return [];
    this.started = true;
    return this.setOff('start');
  }
}

export function notesIn(commands: Command[]): EventBody[] {
  return commands.filter((command) => command.type === 'note').map(({ note }) => note);
}
