import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { messageOf, WeirError } from '../base/errors.ts';
import { digest } from '../base/text.ts';
import { loadPeer } from './peers.ts';

export type Query = <Row = Record<string, never>>(text: string, values?: unknown[]) => Promise<Row[]>;

export interface DatabaseOptions {
  /** How long a database that has answered before may be away. */
  patienceMs?: number;
  /** The server ends a transaction that has been silent for this long, so that a frozen process keeps no lock. */
  silenceMs?: number;
  /** Shown in `pg_stat_activity`. */
  name?: string;
  /** Called once for each piece of work that has to wait for the database. */
  onOutage?(error: Error): void;
}

/** The first halves of the advisory locks' keys. They start at "Weir" in ASCII. */
export const LOCKS = {
  schema: 0x57656972,
  owner: 0x57656973,
  dispatch: 0x57656974,
  space: 0x57656975,
  lane: 0x57656976,
};

/** The statement that locks `name` until its transaction ends. */
export function lockOn(locks: number, name: string): string {
  return `SELECT pg_advisory_xact_lock(${locks}, ${Buffer.from(digest(name), 'base64url').readInt32BE()})`;
}

/** A lost connection, a restart, a full house, a failover or a deadlock. */
const PASSING = /^(08|57P0[1-35]|53300|40001|40P01|25P03|25006)/;

/** With an "@" after the host, part of a password would be taken for the address, and shown in messages. */
const WELL_FORMED = /^postgres(ql)?:\/\/[^/?#]*(\/[^@?#]*)?(\?\w+=[^#]*)?$/;

/** The work may succeed if it is tried again. */
class Outage extends WeirError {}

/** A PostgreSQL database. Work that meets an outage is tried again, so all of it must be safe to repeat. */
export class Database {
  /** Its address, without the user, password or options. */
  readonly label: string;
  private readonly pool: pg.Pool;
  private readonly reserve: pg.Pool;
  private readonly settings: pg.ClientConfig;
  private reached = false;
  patienceMs: number;

  static async open(url: string, options: DatabaseOptions = {}): Promise<Database> {
    // The text is not repeated, since a mistyped URL may still hold a password.
    if (!WELL_FORMED.test(url) || !URL.canParse(url.replace('@/', '@host/'))) {
      throw new WeirError(
        'input',
        'The database must be a URL such as postgres://USER@HOST:5432/NAME. Percent-encode any "/", "?" or "#" in ' +
          'the password, or give it in PGPASSWORD.',
      );
    }
    return new Database((await loadPeer(() => import('pg'), '--database', ['pg'])).default, url, options);
  }

  private constructor(
    private readonly driver: typeof pg,
    url: string,
    private readonly options: DatabaseOptions,
  ) {
    this.patienceMs = options.patienceMs ?? 60_000;
    this.settings = {
      connectionString: url,
      application_name: options.name ?? 'weir',
      connectionTimeoutMillis: 15_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    };
    const { host, port, database } = new driver.Client(this.settings);
    this.label = `${host}:${port}/${database}`;
    // Not sent as parameters of the connection, which a pooler would refuse. A side effect relies on the sync.
    const prepare = `SET idle_in_transaction_session_timeout = ${options.silenceMs ?? 20_000};
      SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;
    const verify: pg.PoolConfig['verify'] = (client, done) => client.query(prepare).then(() => done(), done);
    // A broken connection shows in the next query on it.
    const poolOf = (max: number): pg.Pool =>
      new driver.Pool({ ...this.settings, max, verify, allowExitOnIdle: true })
        .on('error', () => {})
        .on('connect', (client) => client.on('error', () => {}));
    this.pool = poolOf(8);
    this.reserve = poolOf(1);
  }

  readonly query: Query = (text, values) => this.retrying(() => this.queryOn(this.pool)(text, values));

  /** On a connection of its own, so that a worker's sign of life never queues behind its jobs. */
  readonly urgently: Query = (text, values) => this.retrying(() => this.queryOn(this.reserve)(text, values));

  /** Runs `work` in a transaction that holds the lock on `name` among `locks`. */
  locked<T>(locks: number, name: string, work: (query: Query) => Promise<T>): Promise<T> {
    return this.retrying(async () => {
      const client = await this.guarded(this.pool.connect());
      const query = this.queryOn(client);
      try {
        await query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${lockOn(locks, name)}`);
        const result = await work(query);
        await query('COMMIT');
        client.release();
        return result;
      } catch (error) {
        client.release(true);
        throw error;
      }
    });
  }

  /** A connection of the caller's own, for a lock that lasts as long as it does. Nothing on it is tried again. */
  async session(onEnd: () => void): Promise<{ query: Query; end(): Promise<void> }> {
    const client = new this.driver.Client(this.settings).on('error', () => {});
    await this.guarded(client.connect());
    client.once('end', onEnd);
    return { query: this.queryOn(client), end: () => client.off('end', onEnd).end() };
  }

  async retrying<T>(work: () => Promise<T>): Promise<T> {
    let since: number | undefined;
    for (let waitMs = 50; ; waitMs = Math.min(waitMs * 2, 1000)) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof Outage) || !this.reached || this.pool.ending) throw error;
        if (since === undefined) this.options.onOutage?.(error);
        since ??= performance.now();
        if (performance.now() - since >= this.patienceMs) throw error;
        await sleep(waitMs);
      }
    }
  }

  async close(): Promise<void> {
    if (!this.pool.ending) await Promise.all([this.pool.end(), this.reserve.end()]);
  }

  private queryOn(client: pg.Pool | pg.ClientBase): Query {
    return async (text, values) => {
      const { rows } = await this.guarded(client.query({ text, values, name: values && digest(text) }));
      this.reached = true;
      return rows;
    };
  }

  private guarded<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      const { code = '' } = error as { code?: string };
      const passing = !(error instanceof this.driver.DatabaseError) || PASSING.test(code);
      const message = `The database ${this.label} cannot be used: ${messageOf(error) || code}.`;
      throw passing
        ? new Outage('storage', `${message} Check that it is running, the URL and PGPASSWORD.`, { cause: error })
        : new WeirError('storage', message, { cause: error });
    });
  }
}
