import { accessSync, closeSync, mkdirSync, constants as modes, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import Database from 'better-sqlite3';
import { messageOf, WeirError } from '../base/errors.ts';

export const MEMORY = ':memory:';

/** "Weir" in ASCII. */
const APPLICATION_ID = 0x57656972;

/** Each entry takes the format from the version before it. Released entries never change. */
const MIGRATIONS = [
  `CREATE TABLE runs (
     number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, kind TEXT NOT NULL,
     status TEXT NOT NULL, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, settings TEXT NOT NULL,
     has_transcripts INTEGER NOT NULL DEFAULT 1, cancel_requested INTEGER NOT NULL DEFAULT 0);
   CREATE TABLE specs (run INTEGER PRIMARY KEY, data BLOB NOT NULL);
   CREATE TABLE history (place INTEGER PRIMARY KEY, data BLOB NOT NULL);
   CREATE TABLE checkpoint (place INTEGER PRIMARY KEY, data BLOB NOT NULL);
   CREATE TABLE answers (
     run INTEGER NOT NULL, request TEXT NOT NULL, approved INTEGER NOT NULL, at INTEGER NOT NULL,
     PRIMARY KEY (run, request)) WITHOUT ROWID;`,
];

/**
 * A row of `history` or `checkpoint` is a JSON array of entries. Its `place` is the run's number times this, plus a
 * counter, so a run's rows are one range of the table and a commit touches no index.
 */
export const ROWS_A_RUN = 2 ** 26;

export const placesOf = (run: number): [first: number, last: number] => [run * ROWS_A_RUN, (run + 1) * ROWS_A_RUN - 1];

/** Below this, compressing costs more time than the write that it saves. */
const COMPRESS_FROM = 8192;

export function pack(json: string): string | Buffer {
  if (json.length < COMPRESS_FROM) return json;
  // The lowest quality takes half the time of the next, and leaves prose at 41% of its size rather than 36%.
  return brotliCompressSync(json, { params: { [constants.BROTLI_PARAM_QUALITY]: 0 }, chunkSize: json.length >> 1 });
}

export function unpack<T>(data: unknown): T {
  try {
    return JSON.parse(typeof data === 'string' ? data : brotliDecompressSync(data as Buffer).toString()) as T;
  } catch (cause) {
    throw Object.assign(new Error('an entry cannot be read', { cause }), { code: 'CORRUPT' });
  }
}

export function openDatabase(path: string): Database.Database {
  return guarded(path, () => {
    if (path !== MEMORY) {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      createPrivately(path);
      // SQLite would give its side files the same mode, and they would stay read-only after this one is mended.
      accessSync(path, modes.W_OK);
    }
    const db = new Database(path, { timeout: 15_000 });
    try {
      const current = formatOf(db, path) === MIGRATIONS.length;
      useWal(db);
      // Each checkpoint of the write-ahead log syncs twice, so it is left to grow to 32 MB rather than 4.
      db.exec('PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA wal_autocheckpoint = 8192');
      // Rows are written once and read in order, so a larger cache would only hold memory.
      db.exec('PRAGMA cache_size = -256');
      if (!current) db.transaction(() => migrate(db, path)).immediate();
      return db;
    } catch (error) {
      db.close();
      throw error;
    }
  });
}

/** Never opens a file that exists: closing it would drop the locks that SQLite holds on it in this process. */
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

/** Processes that switch a new file to WAL at the same moment are refused without the usual wait. */
function useWal(db: Database.Database, triesLeft = 50): void {
  try {
    db.pragma('journal_mode = WAL');
  } catch (error) {
    if (codeOf(error) !== 'SQLITE_BUSY' || triesLeft === 0) throw error;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    useWal(db, triesLeft - 1);
  }
}

function formatOf(db: Database.Database, path: string): number {
  const { version, owner, tables } = db
    .prepare(
      `SELECT user_version AS version, application_id AS owner, (SELECT count(*) FROM sqlite_schema) AS tables
       FROM pragma_user_version, pragma_application_id`,
    )
    .get() as { version: number; owner: number; tables: number };
  if (owner !== APPLICATION_ID && tables > 0) {
    throw new WeirError('storage', `${path} is another program's database. Give Weir a file of its own.`);
  }
  if (version > MIGRATIONS.length) {
    throw new WeirError(
      'storage',
      `${path} was written by a newer Weir (format ${version}; this one reads up to ${MIGRATIONS.length}). Upgrade Weir.`,
    );
  }
  return version;
}

function migrate(db: Database.Database, path: string): void {
  for (const migration of MIGRATIONS.slice(formatOf(db, path))) db.exec(migration);
  db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`);
}

export const codeOf = (error: unknown): string => String((error as { code?: unknown }).code);

const REMEDIES: [RegExp, string][] = [
  [/FULL|ENOSPC|EDQUOT|IOERR/, 'Check that the disk has room, then resume the run.'],
  [/READONLY|CANTOPEN|EACCES|EROFS|EPERM|ENOTDIR|EEXIST/, 'Make it writable, or set WEIR_HOME to a folder that is.'],
  [/BUSY|LOCKED/, 'Another program holds a lock on it. Close that program and try again.'],
  [
    /CORRUPT|NOTADB/,
    'The file is damaged, and Weir has left it as it is. Restore it, or move it away to start afresh.',
  ],
];

/** Runs `work`, turning whatever the disk or SQLite throws into an error that says what to do. */
export function guarded<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof WeirError) throw error;
    const remedy = REMEDIES.find(([codes]) => codes.test(codeOf(error)))?.[1] ?? '';
    throw new WeirError('storage', `The journal ${path} cannot be used: ${messageOf(error)}. ${remedy}`.trim(), {
      cause: error,
    });
  }
}
