import type Database from 'better-sqlite3';
import { WeirError } from '../base/errors.ts';
import { BufferedRun, type Group, type GroupStore } from './buffered-run.ts';
import { alreadyExists, alreadyOwned, isStepOf, noSuchRun } from './contract.ts';
import type { RunEvent, RunStatus } from './events.ts';
import { RunLocks } from './run-locks.ts';
import { guarded, openDatabase, pack, placesOf, unpack } from './sqlite-file.ts';
import type { Inbox, Journal, OwnedRun, RunSettings, RunSpec, RunSummary, Step } from './types.ts';

interface RunRow {
  number: number;
  id: string;
  name: string;
  kind: string;
  status: RunStatus;
  created_at: number;
  updated_at: number;
  settings: string;
  has_transcripts: number;
  cancel_requested: number;
}

type Table = 'history' | 'checkpoint';

const INSERT = { history: 'INSERT INTO history VALUES (?, ?)', checkpoint: 'INSERT INTO checkpoint VALUES (?, ?)' };

/** A large group is split over rows, so that no more than this is ever held as text at once. */
const ENTRIES_A_ROW = 512;

/** The journal of one machine. */
export class SqliteJournal implements Journal {
  private readonly db: Database.Database;
  private readonly locks: RunLocks;
  private readonly statements = new Map<string, Database.Statement>();

  /** @param path A file, or `:memory:`. */
  constructor(readonly path: string) {
    this.db = openDatabase(path);
    this.locks = new RunLocks(path);
  }

  async create(id: string, spec: RunSpec, settings: RunSettings): Promise<OwnedRun> {
    const data = pack(JSON.stringify(spec));
    let unlock: ReturnType<RunLocks['take']>;
    try {
      return this.write(() => {
        if (this.sql('SELECT 1 FROM runs WHERE id = ?').get(id)) throw alreadyExists(id);
        const now = Date.now();
        const { lastInsertRowid } = this.sql(
          `INSERT INTO runs (id, name, kind, status, created_at, updated_at, settings) VALUES (?, ?, ?, 'running', ?, ?, ?)`,
        ).run(id, spec.name, spec.kind, now, now, JSON.stringify(settings));
        const run = Number(lastInsertRowid);
        this.sql('INSERT INTO specs VALUES (?, ?)').run(run, data);
        unlock = this.locks.take(run);
        if (!unlock) throw alreadyOwned(id);
        return new BufferedRun(this.storeFor(id, run, unlock));
      });
    } catch (error) {
      unlock?.();
      throw error;
    }
  }

  async claim(id: string, settings?: RunSettings): Promise<OwnedRun> {
    const { number } = this.row(id);
    const unlock = guarded(this.path, () => this.locks.take(number));
    if (!unlock) throw alreadyOwned(id);
    try {
      // Reading comes first, so that nothing is written to a damaged file.
      const history = this.read<RunEvent>('history', number).entries;
      const checkpoint = this.read<Group['checkpoint'][number]>('checkpoint', number).entries;
      if (settings) {
        const update = `UPDATE runs SET status = 'running', settings = ?, updated_at = ? WHERE number = ?`;
        this.write(() => this.sql(update).run(JSON.stringify(settings), Date.now(), number));
      }
      return new BufferedRun(this.storeFor(id, number, unlock), { history, checkpoint });
    } catch (error) {
      unlock();
      throw error;
    }
  }

  async list({ incomplete = false, limit = -1, offset = 0 } = {}): Promise<RunSummary[]> {
    const query = `SELECT * FROM runs WHERE NOT ? OR status NOT IN ('completed', 'cancelled') ORDER BY number DESC LIMIT ? OFFSET ?`;
    return guarded(this.path, () =>
      (this.sql(query).all(Number(incomplete), limit, offset) as RunRow[]).map((row) => this.summarize(row)),
    );
  }

  async summary(id: string): Promise<RunSummary> {
    return guarded(this.path, () => this.summarize(this.row(id)));
  }

  async spec(id: string): Promise<RunSpec> {
    const { number } = this.row(id);
    return guarded(this.path, () => unpack(this.sql('SELECT data FROM specs WHERE run = ?').pluck().get(number)));
  }

  async events(id: string, after = 0): Promise<{ events: RunEvent[]; cursor: number }> {
    const { entries, cursor } = this.read<RunEvent>('history', this.row(id).number, after);
    return { events: entries, cursor };
  }

  async steps(id: string, task: string): Promise<Step[]> {
    const { entries } = this.read<Group['checkpoint'][number]>('checkpoint', this.row(id).number);
    return entries.filter((entry): entry is Step => 'job' in entry && isStepOf(entry, task));
  }

  async answer(id: string, requests: string[], approved: boolean): Promise<void> {
    const { number } = this.row(id);
    const insert = 'INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)';
    this.write(() => requests.map((request) => this.sql(insert).run(number, request, Number(approved), Date.now())));
  }

  async requestCancel(id: string): Promise<void> {
    const { number } = this.row(id);
    this.write(() => this.sql('UPDATE runs SET cancel_requested = 1 WHERE number = ?').run(number));
  }

  async inbox(id: string): Promise<Inbox> {
    const { number, cancel_requested } = this.row(id);
    const query = 'SELECT request, approved FROM answers WHERE run = ?';
    const rows = guarded(this.path, () => this.sql(query).raw().all(number) as [string, number][]);
    return { answers: new Map(rows.map(([request, yes]) => [request, yes === 1])), cancelled: cancel_requested === 1 };
  }

  async remove(ids: string[]): Promise<string[]> {
    const removed = this.write(() =>
      ids.filter((id) => {
        const { number, status } = this.row(id);
        const over = status === 'completed' || status === 'cancelled';
        const unlock = over ? undefined : this.locks.take(number);
        if (!over && !unlock) return false;
        for (const table of ['history', 'checkpoint'] as const) this.clear(table, number);
        for (const table of ['specs', 'answers']) this.sql(`DELETE FROM ${table} WHERE run = ?`).run(number);
        this.sql('DELETE FROM runs WHERE number = ?').run(number);
        unlock?.(true);
        return true;
      }),
    );
    if (removed.length > 0) guarded(this.path, () => this.db.exec('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)'));
    return removed;
  }

  async close(): Promise<void> {
    this.db.close();
  }

  private storeFor(id: string, run: number, unlock: (forGood?: boolean) => void): GroupStore {
    const [first, last] = placesOf(run);
    const latest = (table: Table): number =>
      (this.sql(`SELECT max(place) FROM ${table} WHERE place BETWEEN ? AND ?`).pluck().get(first, last) as number) ??
      first;
    const places = guarded(this.path, () => ({ history: latest('history'), checkpoint: latest('checkpoint') }));
    const insert = (table: Table, entries: unknown[]): void => {
      for (let start = 0; start < entries.length; start += ENTRIES_A_ROW) {
        if (places[table] === last) throw new WeirError('storage', `The run "${id}" has filled its journal.`);
        const data = pack(JSON.stringify(entries.slice(start, start + ENTRIES_A_ROW)));
        this.sql(INSERT[table]).run(++places[table], data);
      }
    };
    let over = false;
    const commit = this.db.transaction(({ history, checkpoint, ending, sync }: Group) => {
      insert('history', history);
      if (ending?.dropTranscripts) this.clear('checkpoint', run);
      else insert('checkpoint', checkpoint);
      if (ending) {
        const update = 'UPDATE runs SET status = ?, has_transcripts = has_transcripts AND ? WHERE number = ?';
        this.sql(update).run(ending.status, Number(!ending.dropTranscripts), run);
      }
      // A commit that changes nothing would sync nothing.
      if (ending || sync) this.sql('UPDATE runs SET updated_at = ? WHERE number = ?').run(Date.now(), run);
    }).immediate;
    return {
      commit: (group) =>
        guarded(this.path, () => {
          if (group.sync) this.db.pragma('synchronous = FULL');
          commit(group);
          if (group.sync) this.db.pragma('synchronous = NORMAL');
          over = group.ending?.status === 'completed' || group.ending?.status === 'cancelled';
        }),
      history: () => this.read<RunEvent>('history', run).entries,
      inbox: () => this.inbox(id),
      unlock: () => unlock(over),
    };
  }

  private summarize(row: RunRow): RunSummary {
    // The owner may have finished between the two looks, so a free lock means reading the row again.
    const unowned = row.status === 'running' && !this.locks.isOwned(row.number);
    const { status } = unowned ? this.row(row.id) : row;
    return {
      id: row.id,
      name: row.name,
      kind: row.kind,
      status: unowned && status === 'running' ? 'interrupted' : status,
      createdAt: row.created_at,
      updatedAt: row.updated_at,
      settings: JSON.parse(row.settings) as RunSettings,
      hasTranscripts: row.has_transcripts === 1,
    };
  }

  private row(id: string): RunRow {
    const row = guarded(this.path, () => this.sql('SELECT * FROM runs WHERE id = ?').get(id) as RunRow | undefined);
    if (!row) throw noSuchRun(id);
    return row;
  }

  private read<Entry>(table: Table, run: number, after = 0): { entries: Entry[]; cursor: number } {
    const [first, last] = placesOf(run);
    const query = `SELECT place, data FROM ${table} WHERE place > ? AND place <= ? ORDER BY place`;
    return guarded(this.path, () => {
      const rows = this.sql(query).all(first + after, last) as { place: number; data: unknown }[];
      const cursor = (rows.at(-1)?.place ?? first + after) - first;
      return { entries: rows.flatMap((row) => unpack<Entry[]>(row.data)), cursor };
    });
  }

  private clear(table: Table, run: number): void {
    this.sql(`DELETE FROM ${table} WHERE place BETWEEN ? AND ?`).run(...placesOf(run));
  }

  private write<T>(work: () => T): T {
    return guarded(this.path, () => this.db.transaction(work).immediate());
  }

  private sql(text: string): Database.Statement {
    const statement = this.statements.get(text) ?? this.db.prepare(text);
    this.statements.set(text, statement);
    return statement;
  }
}
