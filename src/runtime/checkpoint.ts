import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { dataFolder } from '../config/folders.ts';
import { SqliteJournal } from '../journal/sqlite.ts';
import { MEMORY } from '../journal/sqlite-file.ts';
import type { RunSummary } from '../journal/types.ts';
import { Runs } from './runs.ts';

/** A SQLite file of runs, of any kind. Without one, executors use the file in the data folder, as the command does. */
export class DagCheckpoint extends Runs {
  /** @param path A file, which may begin with `~/`, or `:memory:`. */
  static open(path: string = join(dataFolder(), 'weir.db')): DagCheckpoint {
    const file = path.startsWith('~/') ? join(homedir(), path.slice(2)) : path;
    return new DagCheckpoint(new SqliteJournal(file === MEMORY ? file : resolve(file)));
  }

  private constructor(private readonly sqlite: SqliteJournal) {
    super(sqlite);
  }

  /** The runs that were interrupted, failed, wait for a person, or are running now. */
  listIncomplete(): Promise<RunSummary[]> {
    return this.list({ incomplete: true });
  }

  override close(): Promise<void> {
    return this.sqlite.close();
  }
}
