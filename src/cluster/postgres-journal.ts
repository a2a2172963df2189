import { BufferedRun, type CellChange, type Group } from '../journal/buffered-run.ts';
import { alreadyExists, alreadyOwned, noSuchRun } from '../journal/contract.ts';
import type { RunEvent, RunStatus } from '../journal/events.ts';
import type { Inbox, Journal, OwnedRun, RunSettings, RunSpec, RunSummary, Step } from '../journal/types.ts';
import { Batch, type Epoch } from './batch.ts';
import { Database, type DatabaseOptions } from './database.ts';
import { HAS_OWNER, OwnerLock, WITH_WORKERS } from './owner-lock.ts';
import { readEvents, readInbox, readJson } from './reads.ts';
import { keyOf, migrate } from './schema.ts';

interface RunRow {
  id: string;
  about: string;
  status: RunStatus;
  created_at: number;
  updated_at: number;
  settings: string;
  has_transcripts: boolean;
  unowned: boolean;
}

const SUMMARY = `SELECT id, about, status, created_at, updated_at, settings, has_transcripts,
  status = 'running' AND NOT ${WITH_WORKERS} AND NOT ${HAS_OWNER} AS unowned FROM weir.runs`;
const PARTS = ['specs', 'events', 'records', 'steps', 'cells', 'answers', 'jobs'];

/** The journal that several machines share. */
export class PostgresJournal implements Journal {
  private readonly epochs = new WeakMap<OwnedRun, Epoch>();

  private constructor(
    readonly db: Database,
    /** Tells this database from others. */
    readonly id: string,
  ) {}

  /** Connects, and creates or upgrades the schema `weir`. */
  static async open(url: string, options?: DatabaseOptions): Promise<PostgresJournal> {
    const db = await Database.open(url, options);
    try {
      return new PostgresJournal(db, await migrate(db));
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  async create(id: string, spec: RunSpec, settings: RunSettings): Promise<OwnedRun> {
    const [next] = await this.db.query<{ run: number }>(
      `SELECT nextval(pg_get_serial_sequence('weir.runs', 'number'))::integer AS run`,
    );
    const { run } = next as { run: number };
    return this.owning(id, run, async () => {
      await this.db.query(
        `WITH added AS (
           INSERT INTO weir.runs (number, id, about, created_at, updated_at, settings) OVERRIDING SYSTEM VALUE
           VALUES ($1, $2, $3, $4, $4, $5) ON CONFLICT DO NOTHING RETURNING number)
         INSERT INTO weir.specs SELECT number, $6 FROM added`,
        [run, id, JSON.stringify([spec.name, spec.kind]), Date.now(), JSON.stringify(settings), JSON.stringify(spec)],
      );
      if ((await this.numberOf(id)) !== run) throw alreadyExists(id);
      return { epoch: 1 };
    });
  }

  async claim(id: string, settings?: RunSettings): Promise<OwnedRun> {
    const { query } = this.db;
    const run = await this.numberOf(id);
    return this.owning(id, run, async () => {
      const [claimed] = await query<{ epoch: number }>(
        `UPDATE weir.runs SET epoch = epoch + 1, writes = 0, lease = NULL, stop = NULL,
           status = CASE WHEN $2::text IS NULL THEN status ELSE 'running' END, settings = coalesce($2, settings),
           updated_at = CASE WHEN $2 IS NULL THEN updated_at ELSE $3 END
         WHERE number = $1 AND NOT ${WITH_WORKERS} RETURNING epoch`,
        [run, settings && JSON.stringify(settings), Date.now()],
      );
      if (!claimed) throw alreadyOwned(id);
      await query('DELETE FROM weir.jobs WHERE run = $1', [run]);
      const [history, steps, cells] = await Promise.all([
        readEvents(query, run),
        readJson<Step>(query, 'SELECT data FROM weir.steps WHERE run = $1 ORDER BY place', [run]),
        readJson<CellChange>(query, 'SELECT data FROM weir.cells WHERE run = $1 ORDER BY place', [run]),
      ]);
      return { epoch: claimed.epoch, stored: { history, checkpoint: [...steps, ...cells] } };
    });
  }

  /** The sitting that a log from this journal belongs to. */
  epochOf(log: OwnedRun): Epoch | undefined {
    return this.epochs.get(log);
  }

  async list({ incomplete = false, limit = -1, offset = 0 } = {}): Promise<RunSummary[]> {
    const rows = await this.db.query<RunRow>(
      `${SUMMARY} WHERE NOT $1 OR status NOT IN ('completed', 'cancelled') ORDER BY number DESC LIMIT $2 OFFSET $3`,
      [incomplete, limit < 0 ? null : limit, offset],
    );
    return Promise.all(rows.map((row) => this.summarize(row)));
  }

  async summary(id: string): Promise<RunSummary> {
    return this.summarize(await this.row(SUMMARY, id));
  }

  async spec(id: string): Promise<RunSpec> {
    return JSON.parse(
      (await this.row<{ data: string }>('SELECT data FROM weir.runs JOIN weir.specs ON run = number', id)).data,
    );
  }

  async events(id: string, after = 0): Promise<{ events: RunEvent[]; cursor: number }> {
    const events = await readEvents(this.db.query, await this.numberOf(id), after);
    return { events, cursor: after + events.length };
  }

  async steps(id: string, task: string): Promise<Step[]> {
    const select = 'SELECT data FROM weir.steps WHERE run = $1 AND task = $2 ORDER BY place';
    return readJson(this.db.query, select, [await this.numberOf(id), keyOf(task)]);
  }

  async answer(id: string, requests: string[], approved: boolean): Promise<void> {
    const insert = 'INSERT INTO weir.answers SELECT $1, unnest($2::text[]), $3 ON CONFLICT DO NOTHING';
    await this.db.query(insert, [await this.numberOf(id), requests, approved]);
  }

  async requestCancel(id: string): Promise<void> {
    await this.db.query('UPDATE weir.runs SET cancel_requested = true WHERE number = $1', [await this.numberOf(id)]);
  }

  async inbox(id: string): Promise<Inbox> {
    return readInbox(this.db.query, await this.numberOf(id));
  }

  async remove(ids: string[]): Promise<string[]> {
    const runs = await Promise.all(ids.map((id) => this.numberOf(id)));
    const parts = PARTS.map((part) => `${part} AS (DELETE FROM weir.${part} WHERE run IN (SELECT number FROM gone))`);
    const rows = await this.db.query<{ id: string }>(
      `WITH gone AS (
         DELETE FROM weir.runs WHERE number = ANY ($1)
           AND (status IN ('completed', 'cancelled') OR NOT ${WITH_WORKERS} AND NOT ${HAS_OWNER}) RETURNING number, id
       ), ${parts.join(', ')} SELECT id FROM gone`,
      [runs],
    );
    const removed = new Set(rows.map(({ id }) => id));
    return ids.filter((id) => removed.has(id));
  }

  close(): Promise<void> {
    return this.db.close();
  }

  /** Takes the run's lock, and has `takeUp` begin the sitting. */
  private async owning(
    id: string,
    run: number,
    takeUp: () => Promise<{ epoch: number; stored?: Group }>,
  ): Promise<OwnedRun> {
    const { query } = this.db;
    const lock = await OwnerLock.take(this.db, run);
    if (!lock) throw alreadyOwned(id);
    try {
      const { epoch, stored } = await takeUp();
      let serial = 0;
      const commit = async (group: Group): Promise<void> => {
        await Batch.of(group).write(query, { run, epoch, serial: ++serial });
      };
      const log = new BufferedRun({ commit, inbox: () => readInbox(query, run), unlock: () => lock.release() }, stored);
      this.epochs.set(log, { run, epoch });
      return log;
    } catch (error) {
      await lock.release();
      throw error;
    }
  }

  private async summarize(first: RunRow): Promise<RunSummary> {
    // The owner may have finished between the look at the row and the look at the lock.
    const row = first.unowned ? await this.row<RunRow>(SUMMARY, first.id) : first;
    const [name, kind] = JSON.parse(row.about) as [string, string];
    return {
      id: row.id,
      name,
      kind,
      status: row.unowned ? 'interrupted' : row.status,
      createdAt: row.created_at,
      updatedAt: row.updated_at,
      settings: JSON.parse(row.settings) as RunSettings,
      hasTranscripts: row.has_transcripts,
    };
  }

  private async numberOf(id: string): Promise<number> {
    return (await this.row<{ number: number }>('SELECT number FROM weir.runs', id)).number;
  }

  private async row<Row>(select: string, id: string): Promise<Row> {
    const [row] = id.includes('\0') ? [] : await this.db.query<Row>(`${select} WHERE id = $1`, [id]);
    if (!row) throw noSuchRun(id);
    return row;
  }
}
