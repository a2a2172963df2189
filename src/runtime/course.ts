import type { Command, Ending, Job, Machine, Machines, Outcome, Plan, Signal } from '../engine/machine.ts';
import { createMachine } from '../engine/nest.ts';
import type { EventBody } from '../journal/events.ts';

/** A run's machine, with what it has asked for so far. Every host brings it up to date in this one way. */
export class Course {
  readonly open = new Map<string, Job>();
  /** The open jobs whose result is no longer wanted. */
  readonly cancelled = new Set<string>();
  ending?: Ending;
  private readonly machine: Machine;
  private started = false;
  /** A sitting has ended on the ending, so the person has seen it. */
  private reported = false;

  constructor(plan: Plan, machines: Machines) {
    this.machine = createMachine(plan, machines);
  }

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
      this.ending = undefined;
      this.reported = false;
      return this.send({ type: 'retry' });
    }
    if (event.type !== 'run_started' || this.started) return [];
    this.started = true;
    return this.send({ type: 'start' });
  }

  settle(job: string, outcome: Outcome): Command[] {
    this.cancelled.delete(job);
    return this.open.delete(job) ? this.send({ type: 'settled', job, outcome }) : [];
  }

  private send(signal: Signal): Command[] {
    const commands = this.machine(signal);
    for (const command of commands) {
      if (command.type === 'run') this.open.set(command.job.key, command.job);
      else if (command.type === 'cancel') this.cancelled.add(command.job);
      else if (command.type === 'finish') this.ending = command.ending;
    }
    return commands;
  }
}

export function notesIn(commands: Command[]): EventBody[] {
  return commands.filter((command) => command.type === 'note').map(({ note }) => note);
}
