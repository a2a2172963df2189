import { WeirError } from '../../src/base/errors.ts';
import { SqliteJournal } from '../../src/journal/sqlite.ts';
import { chance } from './chance.js';

export const CRASH = 'The simulated process died.';
export const CRASHES = ['before the write', 'after the write', 'power cut', 'power cut that spares some writes'];

/**
 * A real SQLite journal whose process dies at a chosen commit. A power cut also loses what was not synced:
 * all of it, or the later part. `tamper` may change each group before it is stored, to plant a fault.
 */
export function crashingJournal(crash, tamper = (group) => group) {
  const journal = new SqliteJournal(':memory:');
  const log = { commits: 0, steps: [], crashed: false };
  const last = (table) => journal.db.prepare(`SELECT coalesce(max(place), 0) FROM ${table}`).pluck().get();
  /** How far the journal reached at the last sync, and at each commit since. */
  let marks = [{ history: 0, checkpoint: 0, steps: 0 }];

  const storeFor = journal.storeFor.bind(journal);
  journal.storeFor = (...args) => {
    const store = storeFor(...args);
    const commit = (group) => {
      const dies = ++log.commits === crash?.at;
      if (!dies || crash.how === 'after the write') {
        const stored = tamper(group);
        store.commit(stored);
        log.steps.push(...group.checkpoint.filter((entry) => entry.job));
        if (stored.sync) marks = [];
        marks.push({ history: last('history'), checkpoint: last('checkpoint'), steps: log.steps.length });
      }
      if (!dies) return;
      if (crash.how.startsWith('power cut')) {
        const kept = crash.how === 'power cut' ? marks[0] : chance('power cut', crash.seed, crash.at).pick(marks);
        for (const table of ['history', 'checkpoint'])
          journal.db.prepare(`DELETE FROM ${table} WHERE place > ?`).run(kept[table]);
        log.steps.length = kept.steps;
      }
      log.crashed = true;
      throw new WeirError('storage', CRASH);
    };
    return { ...store, commit };
  };
  return { journal, log };
}
