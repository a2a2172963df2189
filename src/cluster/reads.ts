/** What owners, workers and the dispatcher all read, by a run's number. */
import type { CellChange } from '../journal/buffered-run.ts';
import type { RunEvent } from '../journal/events.ts';
import type { Cells, Inbox, RunSettings, RunSpec } from '../journal/types.ts';
import type { Batch } from './batch.ts';
import type { Query } from './database.ts';
import { keyOf } from './schema.ts';

/** The values of a query that selects one JSON column, `data`. */
export async function readJson<T>(query: Query, text: string, values: unknown[]): Promise<T[]> {
  return (await query<{ data: string }>(text, values)).map(({ data }) => JSON.parse(data) as T);
}

/** A cursor is the number of events read. */
export async function readEvents(query: Query, run: number, after = 0): Promise<RunEvent[]> {
  const rows = await query<{ data: string; record: string | null }>(
    `SELECT data, (SELECT data FROM weir.records r WHERE r.run = $1 AND r.ref = e.ref) AS record
     FROM weir.events e WHERE run = $1 AND place > $2 ORDER BY place`,
    [run, after],
  );
  return rows.map(({ data, record }) => Object.assign(JSON.parse(data), record && { record: JSON.parse(record) }));
}

export async function readInbox(query: Query, run: number): Promise<Inbox> {
  const rows = await query<{ cancelled: boolean; request: string | null; approved: boolean }>(
    `SELECT cancel_requested AS cancelled, request, approved
     FROM weir.runs LEFT JOIN weir.answers ON run = number WHERE number = $1`,
    [run],
  );
  const answers = rows.flatMap(({ request, approved }) => (request === null ? [] : [[request, approved] as const]));
  return { answers: new Map(answers), cancelled: rows[0]?.cancelled ?? true };
}

export interface Definition {
  id: string;
  spec: RunSpec;
  settings: RunSettings;
  /** The model names that the caller's config defines. */
  models: string[];
}

/** Nothing for a run that has been deleted. */
export async function readDefinition(query: Query, run: number): Promise<Definition | undefined> {
  const [row] = await query<{ id: string; data: string; settings: string; models: string }>(
    'SELECT id, data, settings, models FROM weir.runs JOIN weir.specs ON run = number WHERE number = $1',
    [run],
  );
  return (
    row && {
      id: row.id,
      spec: JSON.parse(row.data),
      settings: JSON.parse(row.settings),
      models: JSON.parse(row.models),
    }
  );
}

/** A space's cells, whose changes go to `batch`. The caller holds the space's lock. */
export async function readSpace<Value>(query: Query, run: number, space: string, batch: Batch): Promise<Cells<Value>> {
  const select = 'SELECT data FROM weir.cells WHERE run = $1 AND space = $2 ORDER BY place';
  const stored = await readJson<CellChange>(query, select, [run, keyOf(space)]);
  const values = new Map(stored.map(({ cell, value }) => [cell, value as Value]));
  return {
    get: (cell) => values.get(cell),
    entries: () => [...values],
    set(cell, value) {
      values.set(cell, value);
      batch.addCell({ space, cell, value });
    },
    delete(cell) {
      values.delete(cell);
      batch.addCell({ space, cell });
    },
  };
}
