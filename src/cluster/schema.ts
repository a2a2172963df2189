import { WeirError } from '../base/errors.ts';
import { digest } from '../base/text.ts';
import { type Database, LOCKS, type Query } from './database.ts';

/**
 * Each entry takes the format from the version before it. Released entries never change.
 * PostgreSQL's text holds no NUL or lone surrogate, so any text from a user or model is stored as JSON, or as a `keyOf`.
 */
const MIGRATIONS = [
  `CREATE TABLE weir.format (version integer NOT NULL, id text NOT NULL DEFAULT left(gen_random_uuid()::text, 8));
   INSERT INTO weir.format VALUES (0);

   CREATE TABLE weir.runs (
     number integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY, id text NOT NULL UNIQUE, about text NOT NULL,
     status text NOT NULL DEFAULT 'running', created_at float8 NOT NULL, updated_at float8 NOT NULL,
     settings text NOT NULL, has_transcripts boolean NOT NULL DEFAULT true,
     cancel_requested boolean NOT NULL DEFAULT false,
     -- Counts sittings. Only the latest may write.
     epoch integer NOT NULL DEFAULT 1, writes integer NOT NULL DEFAULT 0, events integer NOT NULL DEFAULT 0,
     -- Set while workers have the run: until when it is theirs, its time limit, and why they are to stop.
     lease timestamptz, deadline timestamptz, stop text,
     -- The model names that the caller's config defines.
     models text NOT NULL DEFAULT '[]',
     -- Set if the caller asks a person: the requests that it has left unanswered.
     passed text[]) WITH (fillfactor = 30);
   CREATE TABLE weir.specs (run integer PRIMARY KEY, data text NOT NULL);
   CREATE TABLE weir.events (
     run integer, place integer, type text NOT NULL, data text NOT NULL, ref text, PRIMARY KEY (run, place));
   CREATE TABLE weir.records (run integer, ref text, data text NOT NULL, PRIMARY KEY (run, ref));
   CREATE TABLE weir.steps (
     run integer, task text, place bigint GENERATED ALWAYS AS IDENTITY, job text NOT NULL, data text NOT NULL,
     PRIMARY KEY (run, task, place));
   CREATE TABLE weir.cells (
     run integer, space text, name text, place bigint GENERATED ALWAYS AS IDENTITY, data text NOT NULL,
     PRIMARY KEY (run, space, name));
   CREATE TABLE weir.answers (run integer, request text, approved boolean NOT NULL, PRIMARY KEY (run, request));

   CREATE SEQUENCE weir.tickets;
   CREATE TABLE weir.jobs (
     run integer, name text, key text NOT NULL, data text NOT NULL,
     ticket bigint NOT NULL UNIQUE DEFAULT nextval('weir.tickets'), queue text NOT NULL,
     state text NOT NULL DEFAULT 'issued', result text, cancelled boolean NOT NULL,
     worker text, holder text, writes integer NOT NULL DEFAULT 0,
     declined text[] NOT NULL DEFAULT '{}', losses integer NOT NULL DEFAULT 0, PRIMARY KEY (run, name));
   CREATE TABLE weir.workers (
     id text PRIMARY KEY, profile text NOT NULL, state text NOT NULL, seen timestamptz NOT NULL,
     steady_since timestamptz NOT NULL, dead_after interval NOT NULL);
   CREATE VIEW weir.live_workers AS SELECT id FROM weir.workers WHERE state <> 'gone';
   CREATE TABLE weir.turns (
     id text PRIMARY KEY, endpoint text NOT NULL, place bigint GENERATED ALWAYS AS IDENTITY, worker text NOT NULL);
   CREATE INDEX ON weir.turns (endpoint, place);`,
];

/** Any text, in a form that an index can hold. */
export const keyOf = (text: string): string => digest(JSON.stringify(text));

/** Creates or upgrades Weir's schema. Gives the id that tells this database from others on one Temporal namespace. */
export async function migrate(db: Database): Promise<string> {
  const found = await formatOf(db, db.query);
  if (found.version === MIGRATIONS.length) return found.id;
  if (found.version === 0) await checkEncoding(db);
  return db.locked(LOCKS.schema, '', async (query) => {
    const { version } = await formatOf(db, query);
    const [schema] = await query(`SELECT FROM pg_namespace WHERE nspname = 'weir'`);
    if (!schema) await query('CREATE SCHEMA weir');
    for (const migration of MIGRATIONS.slice(version)) await query(migration);
    await query('UPDATE weir.format SET version = $1', [MIGRATIONS.length]);
    return (await formatOf(db, query)).id;
  });
}

/** Any other would refuse a reply with the wrong character in it, after the call had been paid for. */
async function checkEncoding(db: Database): Promise<void> {
  const [other] = await db.query<{ name: string }>(
    `SELECT name FROM current_setting('server_encoding') AS name WHERE name NOT IN ('UTF8', 'SQL_ASCII')`,
  );
  if (!other) return;
  throw new WeirError(
    'storage',
    `${db.label} has the encoding ${other.name}, which cannot hold all text. Use a database made with ENCODING 'UTF8'.`,
  );
}

async function formatOf(db: Database, query: Query): Promise<{ version: number; id: string }> {
  const tables = await query<{ tablename: string }>(`SELECT tablename FROM pg_tables WHERE schemaname = 'weir'`);
  if (tables.length === 0) return { version: 0, id: '' };
  const ours = tables.some(({ tablename }) => tablename === 'format');
  const [format] = ours ? await query<{ version: number; id: string }>('SELECT version, id FROM weir.format') : [];
  if (!format) {
    throw new WeirError('storage', `The schema "weir" in ${db.label} is another program's. Use another database.`);
  }
  if (format.version > MIGRATIONS.length) {
    throw new WeirError(
      'storage',
      `${db.label} was written by a newer Weir (format ${format.version}; this one reads up to ${MIGRATIONS.length}). Upgrade Weir.`,
    );
  }
  return format;
}
