import { WeirError } from '../../src/base/errors.ts';
import { SqliteJournal } from '../../src/journal/sqlite.ts';

export const CRASH = 'The simulated process died.';
export const CRASHES = ['before the write', 'after the write', 'power cut'];

/**
 * A real SQLite journal whose process dies at a chosen commit. A power cut also loses all that was not synced.
 * `tamper` may change each group before it is stored, to plant a fault.
 */
export function crashingJournal(crash, tamper = (group) => group) {
  const journal = new SqliteJournal(':memory:');
  const log = { commits: 0, steps: [], crashed: false };
  const last = (table) => journal.db.prepare(`SELECT coalesce(max(place), 0) FROM ${table}`).pluck().get();
  let synced = { history: 0, checkpoint: 0, steps: 0 };

  const storeFor = journal.storeFor.bind(journal);
  journal.storeFor = (...args) => {
    const store = storeFor(...args);
    const commit = (group) => {
      const dies = ++log.commits === crash?.at;
      if (!dies || crash.how === 'after the write') {
        const stored = tamper(group);
        store.commit(stored);
        log.steps.push(...group.checkpoint.filter((entry) => entry.job));
        if (stored.sync) synced = { history: last('history'), checkpoint: last('checkpoint'), steps: log.steps.length };
      }
      if (!dies) return;
      if (crash.how === 'power cut') {
        for (const table of ['history', 'checkpoint'])
          journal.db.prepare(`DELETE FROM ${table} WHERE place > ?`).run(synced[table]);
        log.steps.length = synced.steps;
      }
      log.crashed = true;
      throw new WeirError('storage', CRASH);
    };
    return { ...store, commit };
  };
  return { journal, log };
}
