import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { sleep } from '../models/abort.ts';
import { isLoopback } from '../models/http.ts';
import { createLane } from '../models/lane.ts';
import type { Lane } from '../models/types.ts';
import { type Database, LOCKS } from './database.ts';
import { keyOf } from './schema.ts';

const POLL_MS = { near: 25, far: 250 };

/** Under the lock, places become visible in their order. */
const JOIN = `WITH locked AS MATERIALIZED (SELECT pg_advisory_xact_lock($4, hashtext($2)))
  INSERT INTO weir.turns (id, endpoint, worker) SELECT $1, $2, $3 FROM locked ON CONFLICT DO NOTHING`;

/** The calls that hold or await a slot at an endpoint, oldest first. A lost worker's do not count. */
const LINE = `SELECT id FROM weir.turns WHERE endpoint = $1 AND worker IN (SELECT id FROM weir.live_workers)
  ORDER BY place LIMIT $2`;

/**
 * An endpoint's limit, kept by all workers together. A worker orders its own calls by priority; among workers the
 * order is that of arrival. An endpoint on loopback is another one on each machine.
 */
export function sharedLane(db: Database, worker: string, endpoint: string, slots: number): Lane {
  const local = endpoint.startsWith('embedded:') || (URL.canParse(endpoint) && isLoopback(new URL(endpoint)));
  const own = createLane(slots, local);
  if (slots === Number.POSITIVE_INFINITY || endpoint.startsWith('embedded:')) return own;
  const key = keyOf(local ? `${hostname()} ${endpoint}` : endpoint);

  /** It reaches far enough to tell which calls are nearly due. */
  const readLine = async (): Promise<string[]> =>
    (await db.query<{ id: string }>(LINE, [key, 2 * slots])).map(({ id }) => id);
  /** Waiting calls wake together, and one look serves them all. */
  let look: Promise<string[]> | undefined;
  const front = (): Promise<string[]> => {
    look ??= readLine().finally(() => {
      look = undefined;
    });
    return look;
  };

  return {
    async acquire(turn, signal) {
      const releaseOwn = await own.acquire(turn, signal);
      const id = randomUUID();
      const release = (): void => {
        db.query('DELETE FROM weir.turns WHERE id = $1', [id]).then(releaseOwn, releaseOwn);
      };
      try {
        await db.query(JOIN, [id, key, worker, LOCKS.lane]);
        let line = await readLine();
        for (let place = line.indexOf(id); place < 0 || place >= slots; place = line.indexOf(id)) {
          const interval = place < 0 ? POLL_MS.far : POLL_MS.near;
          await sleep(interval - (Date.now() % interval), signal);
          line = await front();
        }
        return release;
      } catch (error) {
        release();
        throw error;
      }
    },
  };
}
