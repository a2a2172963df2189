import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { codeOf, createPrivately, MEMORY } from './sqlite-file.ts';

/**
 * One owner a run. The owner holds SQLite's lock on an empty file, which the system takes back when the process dies:
 * there is no lease to wait out and no process id to mistake.
 */
export class RunLocks {
  private readonly held = new Set<number>();
  private readonly folder?: string;

  constructor(databasePath: string) {
    this.folder = databasePath === MEMORY ? undefined : `${databasePath}-owners`;
  }

  /** Gives the function that unlocks, or nothing if the run has an owner. `forGood` is for a run that is over. */
  take(run: number): ((forGood?: boolean) => void) | undefined {
    if (this.held.has(run)) return undefined;
    const file = this.folder && join(this.folder, String(run));
    let lock: Database.Database | undefined;
    if (file) {
      mkdirSync(this.folder as string, { recursive: true, mode: 0o700 });
      createPrivately(file);
      // The wait outlasts another process's look at the lock.
      lock = tryLock(file, 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE', 200);
      if (!lock) return undefined;
    }
    this.held.add(run);
    return (forGood) => {
      lock?.close();
      if (file && forGood) rmSync(file, { force: true });
      this.held.delete(run);
    };
  }

  isOwned(run: number): boolean {
    if (this.held.has(run)) return true;
    const file = this.folder && join(this.folder, String(run));
    return !!file && existsSync(file) && !tryLock(file, 'PRAGMA user_version', 0)?.close();
  }
}

function tryLock(file: string, statement: string, timeout: number): Database.Database | undefined {
  const db = new Database(file, { timeout });
  try {
    return db.exec(statement);
  } catch (error) {
    db.close();
    if (codeOf(error) === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
