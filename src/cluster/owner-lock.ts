import { setTimeout as sleep } from 'node:timers/promises';
import { type Database, LOCKS, type Query } from './database.ts';

/** In a query on `weir.runs`: whether a process holds the run's lock. */
export const HAS_OWNER = `EXISTS (
  SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = ${LOCKS.owner} AND objid = number::oid
    AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`;

/** Likewise: whether its workflow has lately taken a turn, or, should Temporal be down, a worker is still on a job. */
export const WITH_WORKERS = `(coalesce(lease > now(), false) OR EXISTS (
  SELECT FROM weir.jobs j JOIN weir.workers w ON w.id = j.worker
  WHERE j.run = number AND j.state = 'held' AND w.seen + w.dead_after > now()))`;

/** The server finds a vanished machine in half a minute, and waits a moment for an owner that is just leaving. */
const SETTINGS = `SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
  SET idle_session_timeout = 0; SET lock_timeout = '1s'`;

/**
 * One owner a run. The lock belongs to a connection, so it is free the moment its process dies. It is lost in a restart
 * of the database too, and then taken again; if another process is quicker, the run's epoch stops this one's writes.
 */
export class OwnerLock {
  private session?: { query: Query; end(): Promise<void> };
  private released = false;

  private constructor(
    private readonly db: Database,
    private readonly run: number,
  ) {}

  /** Nothing if the run has an owner. */
  static async take(db: Database, run: number): Promise<OwnerLock | undefined> {
    const lock = new OwnerLock(db, run);
    return (await lock.acquire()) ? lock : undefined;
  }

  async release(): Promise<void> {
    this.released = true;
    await this.session?.query('SELECT pg_advisory_unlock_all()').catch(() => {});
    await this.session?.end();
  }

  /** The server may keep the lock for the broken connection until it finds that dead too. */
  private async regain(): Promise<void> {
    while (!this.released && !(await this.acquire().catch(() => false))) await sleep(1000, undefined, { ref: false });
  }

  private acquire(): Promise<boolean> {
    return this.db.retrying(async () => {
      if (this.released) return false;
      let held = false;
      const session = await this.db.session(() => held && this.regain());
      try {
        await session.query(`${SETTINGS}; SELECT pg_advisory_lock(${LOCKS.owner}, ${this.run})`);
        held = !this.released;
        this.session = session;
      } catch (error) {
        if (((error as Error).cause as { code?: string } | undefined)?.code !== '55P03') throw error;
      } finally {
        if (!held) await session.end();
      }
      return held;
    });
  }
}
