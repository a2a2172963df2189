import { PassingMap } from '../base/passing-map.ts';
import type { JobRecord, RunEvent, RunStatus } from './events.ts';
import type { Cells, Inbox, OwnedRun, Step } from './types.ts';

/** A change to shared state. Without a value, the cell was deleted. */
export interface CellChange {
  space: string;
  cell: string;
  value?: unknown;
}

export interface Group {
  history: RunEvent[];
  checkpoint: (Step | CellChange)[];
  sync?: boolean;
  ending?: { status: RunStatus; dropTranscripts?: boolean };
}

/** Where one run's groups go. */
export interface GroupStore {
  /** All of the group, or none of it. The group is read before this returns, and the next one waits for the promise. */
  commit(group: Group): void | Promise<void>;
  /** All that is committed, from a store that commits and reads at once. It spares the run keeping its history. */
  history?(): RunEvent[];
  inbox(): Promise<Inbox>;
  unlock(): void | Promise<void>;
}

const DONE = Promise.resolve();
const NO_STEPS: Promise<Step[]> = Promise.resolve([]);

/** A run with a single writer: it is read from memory, and written once a turn of the event loop. */
export class BufferedRun implements OwnedRun {
  onCommit?: (events: RunEvent[]) => void;
  /** Most runs look at it only as they start, so the first commit drops it, and a later look brings it back for good. */
  private history?: RunEvent[] = [];
  private commits = 0;
  private readonly records = new Map<string, JobRecord>();
  private readonly openSteps = new PassingMap<string, Step[]>();
  private readonly spaces = new Map<string, Map<string, unknown>>();
  private readonly watchers = new Map<string, (() => void)[]>();
  private group?: Group;
  private lastCommit = DONE;
  private committing?: void | Promise<void>;
  private broken?: { error: unknown };
  private released = false;

  constructor(
    private readonly store: GroupStore,
    stored: Group = { history: [], checkpoint: [] },
  ) {
    for (const entry of stored.checkpoint) {
      if ('space' in entry) this.setCell(entry);
      else this.keepStep(entry);
    }
    for (const event of stored.history) this.keepEvent(event);
  }

  append(event: RunEvent): void {
    this.keepEvent(event);
    this.openGroup().history.push(event);
  }

  appendStep(step: Step): void {
    this.keepStep(step);
    this.openGroup().checkpoint.push(step);
  }

  committed(options?: { sync?: boolean }): Promise<void> {
    if (options?.sync) this.openGroup().sync = true;
    return this.lastCommit;
  }

  record(ref: string): Promise<JobRecord | undefined> {
    return Promise.resolve(this.records.get(ref));
  }

  steps(job: string): Promise<Step[]> {
    const steps = this.openSteps.get(job);
    return steps ? Promise.resolve(steps) : NO_STEPS;
  }

  async events(): Promise<RunEvent[]> {
    this.history ??= [...(this.store.history?.() ?? []), ...(this.group?.history ?? [])];
    return this.history;
  }

  async exclusive<Value, Result>(space: string, work: (cells: Cells<Value>) => Result): Promise<Result> {
    const change = (cell: string, value?: Value): void => {
      this.setCell({ space, cell, value });
      this.openGroup().checkpoint.push({ space, cell, value });
      for (const wake of this.watchers.get(space) ?? []) wake();
      this.watchers.delete(space);
    };
    return work({
      get: (cell) => this.spaces.get(space)?.get(cell) as Value | undefined,
      set: change,
      delete: (cell) => change(cell),
      entries: () => [...(this.spaces.get(space) ?? [])] as [string, Value][],
    });
  }

  changed(space: string): Promise<void> {
    return new Promise((resolve) => pushTo(this.watchers, space, resolve));
  }

  inbox(): Promise<Inbox> {
    return this.store.inbox();
  }

  async release(ending?: Group['ending']): Promise<void> {
    try {
      if (ending) this.openGroup().ending = ending;
      await this.lastCommit;
    } finally {
      this.released = true;
      await this.store.unlock();
    }
  }

  private openGroup(): Group {
    return this.group ?? this.beginGroup();
  }

  private beginGroup(): Group {
    const group: Group = { history: [], checkpoint: [] };
    this.group = group;
    const previous = this.lastCommit;
    this.lastCommit = new Promise((resolve, reject) => {
      setImmediate(async () => {
        if (this.committing) await previous.catch(() => {});
        this.group = undefined;
        try {
          if (this.broken) throw this.broken.error;
          this.committing = this.released ? undefined : this.store.commit(group);
          if (this.committing) await this.committing;
        } catch (error) {
          this.broken = { error };
          return reject(error);
        }
        if (this.commits++ === 0 && this.store.history) this.history = undefined;
        resolve();
        if (!this.released) this.onCommit?.(group.history);
      });
    });
    // Whoever acts next waits for a commit, and hears of the failure then.
    this.lastCommit.catch(() => {});
    return group;
  }

  private keepEvent(event: RunEvent): void {
    this.history?.push(event);
    if (event.type !== 'job_ended') return;
    this.records.set(event.job, event.record);
    this.openSteps.delete(event.job);
  }

  private keepStep(step: Step): void {
    pushTo(this.openSteps, step.job, step);
  }

  private setCell({ space, cell, value }: CellChange): void {
    const cells = this.spaces.get(space) ?? new Map<string, unknown>();
    this.spaces.set(space, cells);
    if (value === undefined) cells.delete(cell);
    else cells.set(cell, value);
  }
}

function pushTo<T>(lists: Pick<PassingMap<string, T[]>, 'get' | 'set'>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
