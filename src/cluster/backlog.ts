import TinyQueue from 'tinyqueue';
import type { Command, Job } from '../engine/machine.ts';
import type { Needs } from './routing.ts';

interface Entry {
  job: Job;
  order: number;
}

const byUrgency = (a: Entry, b: Entry): number => (b.job.priority ?? 0) - (a.job.priority ?? 0) || a.order - b.order;

/** Jobs that the machine has asked for, in one line for each set of needs, so that a full worker holds up no other. */
export class Backlog {
  private readonly lines = new Map<string, TinyQueue<Entry>>();
  private count = 0;

  constructor(readonly needsOf: (job: Job) => Needs) {}

  add(commands: Command[]): void {
    for (const command of commands) {
      if (command.type !== 'run') continue;
      const needs = JSON.stringify(this.needsOf(command.job));
      const line = this.lines.get(needs) ?? new TinyQueue<Entry>([], byUrgency);
      this.lines.set(needs, line);
      line.push({ job: command.job, order: this.count++ });
    }
  }

  /** Offers the jobs, most urgent first. One that `take` refuses stays, with all that have the same needs. */
  offer(take: (job: Job) => boolean): void {
    const open = new TinyQueue(
      [...this.lines.values()].filter((line) => line.length > 0),
      (a, b) => byUrgency(a.peek() as Entry, b.peek() as Entry),
    );
    for (let line = open.pop(); line; line = open.pop()) {
      if (!take((line.peek() as Entry).job)) continue;
      line.pop();
      if (line.length > 0) open.push(line);
    }
  }
}
