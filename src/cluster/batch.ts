import { WeirError } from '../base/errors.ts';
import type { CellChange, Group } from '../journal/buffered-run.ts';
import { taskOfJob } from '../journal/contract.ts';
import type { RunEvent } from '../journal/events.ts';
import type { Step } from '../journal/types.ts';
import type { Query } from './database.ts';
import { keyOf } from './schema.ts';

/** One sitting of a run. */
export interface Epoch {
  run: number;
  epoch: number;
}

/** A worker's hold on one job. */
export interface Holder {
  ticket: number;
  id: string;
}

export interface Writer extends Epoch {
  /** Without it, the writer is the run's owner or its dispatcher. */
  holder?: Holder;
  /** Counts the writer's batches, so that one whose answer was lost can be sent again. */
  serial?: number;
}

export type JobEnded = Extract<RunEvent, { type: 'job_ended' }>;

/** The run or the job has gone to another process. */
export class Replaced extends WeirError {
  constructor() {
    super('conflict', 'Another process has taken the run over, so this one has stopped.');
  }
}

/**
 * The fence and every write, in one statement. Events are numbered under the lock on the run's row, which lasts until
 * the commit, so no event can appear behind a reader's cursor.
 */
const WRITE = `
  WITH job AS (
    UPDATE weir.jobs SET writes = $5, state = coalesce($6, state), result = coalesce($7, result)
    WHERE ticket = $3 AND holder = $4 AND state = 'held' AND writes = $5 - 1 RETURNING 1
  ), run AS (
    UPDATE weir.runs SET
      events = events + cardinality($10::text[]),
      writes = CASE WHEN $4 IS NULL THEN coalesce($5, writes) ELSE writes END,
      status = coalesce($8, status), has_transcripts = has_transcripts AND NOT $9,
      lease = CASE WHEN $8 IS NULL THEN lease END,
      updated_at = CASE WHEN $8 IS NULL THEN updated_at ELSE $21 END
    WHERE number = $1 AND epoch = $2
      AND CASE WHEN $4 IS NULL THEN coalesce(writes = $5 - 1, true) ELSE EXISTS (SELECT FROM job) END
    RETURNING events - cardinality($10::text[]) AS last
  ), new_events AS (
    INSERT INTO weir.events SELECT $1, last + n, type, data, ref
    FROM run, unnest($10::text[], $11::text[], $12::text[]) WITH ORDINALITY AS e (type, data, ref, n)
  ), new_records AS (
    INSERT INTO weir.records SELECT $1, ref, data FROM run, unnest($13::text[], $14::text[]) AS r (ref, data)
    ON CONFLICT (run, ref) DO UPDATE SET data = excluded.data
  ), new_steps AS (
    INSERT INTO weir.steps (run, task, job, data) SELECT $1, task, job, data
    FROM run, unnest($15::text[], $16::text[], $17::text[]) WITH ORDINALITY AS s (task, job, data, n) ORDER BY n
  ), changes AS (
    SELECT c.* FROM run, unnest($18::text[], $19::text[], $20::text[]) WITH ORDINALITY AS c (space, name, data, n)
  ), set_cells AS (
    INSERT INTO weir.cells (run, space, name, data) SELECT $1, space, name, data FROM changes
    WHERE data IS NOT NULL ORDER BY n ON CONFLICT (run, space, name) DO UPDATE SET data = excluded.data
  ), deleted_cells AS (
    DELETE FROM weir.cells c USING changes d
    WHERE c.run = $1 AND c.space = d.space AND c.name = d.name AND d.data IS NULL
  ), dropped_steps AS (
    DELETE FROM weir.steps WHERE $9 AND run = $1 AND EXISTS (SELECT FROM run)
  ), dropped_cells AS (
    DELETE FROM weir.cells WHERE $9 AND run = $1 AND EXISTS (SELECT FROM run)
  ) SELECT FROM run`;

const WRITTEN = `
  SELECT FROM weir.runs WHERE number = $1 AND epoch = $2 AND $5 = CASE WHEN $4::text IS NULL THEN writes
    ELSE (SELECT writes FROM weir.jobs WHERE ticket = $3 AND holder = $4) END`;

type Row = (string | null)[];

/** Writes that commit together. Each is turned into text as it is added. */
export class Batch {
  ending?: Group['ending'];
  /** The state in which a worker gives its job back. */
  handBack?: { state: string; result: unknown };
  private events: Row[] = [];
  private records: Row[] = [];
  private steps: Row[] = [];
  private cells = new Map<string, Row>();

  static of({ history, checkpoint, ending }: Group): Batch {
    const batch = new Batch();
    for (const event of history) batch.addEvent(event.type === 'job_ended' ? batch.addRecord(event) : event);
    for (const entry of ending?.dropTranscripts ? [] : checkpoint) {
      if ('space' in entry) batch.addCell(entry);
      else batch.addStep(entry);
    }
    batch.ending = ending;
    return batch;
  }

  addEvent(event: RunEvent): void {
    this.events.push([event.type, JSON.stringify(event), event.type === 'job_ended' ? keyOf(event.job) : null]);
  }

  /** Stores the record by its reference. Gives the event with no more of it than a machine needs. */
  addRecord(event: JobEnded): JobEnded {
    this.records.push([keyOf(event.job), JSON.stringify(event.record)]);
    return { ...event, record: { outcome: event.record.outcome } as JobEnded['record'] };
  }

  addStep(step: Step): void {
    this.steps.push([keyOf(taskOfJob(step.job)), keyOf(step.job), JSON.stringify(step)]);
  }

  addCell(change: CellChange): void {
    const [space, name] = [keyOf(change.space), keyOf(change.cell)];
    this.cells.set(space + name, [space, name, change.value === undefined ? null : JSON.stringify(change)]);
  }

  copy(): Batch {
    const { events, records, steps, cells } = this;
    const lists = { events: [...events], records: [...records], steps: [...steps], cells: new Map(cells) };
    return Object.assign(new Batch(), this, lists);
  }

  /** False if this very batch had been written already. Throws `Replaced` if the writer may not write. */
  async write(query: Query, { run, epoch, holder, serial }: Writer): Promise<boolean> {
    const { handBack, ending } = this;
    const fence = [run, epoch, holder?.ticket, holder?.id, serial];
    const [written] = await query(WRITE, [
      ...fence,
      handBack?.state,
      handBack && JSON.stringify(handBack.result),
      ending?.status,
      ending?.dropTranscripts ?? false,
      ...columns(this.events, 3),
      ...columns(this.records, 2),
      ...columns(this.steps, 3),
      ...columns([...this.cells.values()], 3),
      Date.now(),
    ]);
    if (written) return true;
    if ((await query(WRITTEN, fence)).length === 0) throw new Replaced();
    return false;
  }
}

function columns(rows: Row[], count: number): unknown[][] {
  return Array.from({ length: count }, (_column, index) => rows.map((row) => row[index]));
}
