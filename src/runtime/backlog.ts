import TinyQueue from 'tinyqueue';
import type { Job } from '../engine/machine.ts';

/** With this many jobs of a line queued at their model, one more could do nothing but queue behind them. */
const ENOUGH_QUEUED = 16;

interface Entry {
  job: Job;
  priority: number;
  place: number;
}

interface Line {
  /** Never fewer than the model's slots: they may all come free at once, and a less urgent line would get the rest. */
  enough: number;
  queued: number;
  /** Started in this turn of the event loop, and so presumed to be about to queue. */
  coming: number;
  held: TinyQueue<Entry>;
}

const byUrgency = (a: Entry, b: Entry): number => b.priority - a.priority || a.place - b.place;
const keyOf = ({ scope = '', priority, line }: Job): string => `${scope}\n${priority}\n${line}`;
const hasRoom = ({ queued, coming, enough }: Line): boolean => queued + coming < enough;

/**
 * The jobs that are ready and not yet started, the most urgent first. A started job takes several times the memory of
 * a ready one, so a swarm is started only as fast as its model takes it. No other job waits for that.
 */
export class Backlog {
  size = 0;
  private readonly ready = new TinyQueue<Entry>([], byUrgency);
  private readonly lines = new Map<string, Line>();
  private stirred: Line[] = [];
  private added = 0;

  /** @param unwanted The jobs that have only to end, and so are never held. */
  constructor(private readonly unwanted: ReadonlySet<string>) {}

  add(job: Job): void {
    this.size++;
    this.ready.push({ job, priority: job.priority ?? 0, place: this.added++ });
  }

  /** The next job that is worth starting. After taking any, call `nextTurn` in the next turn of the event loop. */
  take(): Job | undefined {
    for (let entry = this.ready.pop(); entry; entry = this.ready.pop()) {
      const { job } = entry;
      const line = this.lines.size > 0 ? this.lines.get(keyOf(job)) : undefined;
      if (line && !hasRoom(line) && !this.unwanted.has(job.key)) {
        line.held.push(entry);
        continue;
      }
      if (line && line.coming++ === 0) this.stirred.push(line);
      if (line) this.offer(line);
      this.size--;
      return job;
    }
    return undefined;
  }

  nextTurn(): void {
    for (const line of this.stirred) {
      line.coming = 0;
      this.offer(line);
    }
    this.stirred = [];
  }

  /** Notes that a job waits for one of a model's `slots`. Gives the function to call when it no longer does. */
  queue(job: Job, slots: number): () => void {
    if (job.line === undefined) return () => {};
    const key = keyOf(job);
    const enough = Math.max(ENOUGH_QUEUED, slots);
    const line = this.lines.get(key) ?? { enough, queued: 0, coming: 0, held: new TinyQueue<Entry>([], byUrgency) };
    this.lines.set(key, line);
    line.queued++;
    return () => {
      if (--line.queued === 0 && line.held.length === 0) this.lines.delete(key);
      else this.offer(line);
    };
  }

  /** Has `take` look at a held job's line again, now that the job is unwanted. */
  reconsider(job: Job): void {
    const held = this.lines.get(keyOf(job))?.held;
    for (let entry = held?.pop(); entry; entry = held?.pop()) this.ready.push(entry);
  }

  private offer(line: Line): void {
    const entry = hasRoom(line) ? line.held.pop() : undefined;
    if (entry) this.ready.push(entry);
  }
}
