import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { digest } from '../base/text.ts';
import { createPrivately } from '../journal/sqlite-file.ts';
import type { Label } from '../trust/label.ts';
import type { InsightHooks } from './insights.ts';
import type { Workbench } from './workbench.ts';

/** The share of two mandates' words that they must have in common. Below it, a lesson would only distract. */
const CLOSE_ENOUGH = 0.4;
const CANDIDATES = 20;
const FILLER = new Set('the and for with that this from into each all any are you your its not out use'.split(' '));

function wordsOf(text: string): Set<string> {
  const words =
    text
      .slice(0, 400)
      .toLowerCase()
      .match(/[\p{L}\p{N}_]{3,}/gu) ?? [];
  return new Set(words.filter((word) => !FILLER.has(word)));
}

/** The built-in store: one full-text index for each workspace, in the data folder. */
export function insightStore({ home, spec }: Workbench): InsightHooks {
  const folder = join(home, 'insights');
  const file = join(folder, `${Buffer.from(digest(spec.workspace)).toString('hex')}.db`);

  function using<T>(work: (db: Database.Database) => T): T {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    createPrivately(file);
    const db = new Database(file, { timeout: 15_000 });
    try {
      db.exec('CREATE VIRTUAL TABLE IF NOT EXISTS insights USING fts5(task, content UNINDEXED, label UNINDEXED)');
      return work(db);
    } finally {
      db.close();
    }
  }

  return {
    store({ content, label }) {
      const task = [...wordsOf(content.slice('Task:'.length, content.indexOf('\n')))].join(' ');
      using((db) => db.prepare('INSERT INTO insights VALUES (?, ?, ?)').run(task, content, JSON.stringify(label)));
    },
    retrieve(mandate) {
      const words = wordsOf(mandate.replace(/\s+/g, ' '));
      if (words.size === 0) return undefined;
      const query = [...words].map((word) => `"${word}"`).join(' OR ');
      const rows = using((db) =>
        db
          .prepare('SELECT task, content, label FROM insights WHERE insights MATCH ? ORDER BY rank, rowid DESC LIMIT ?')
          .all(query, CANDIDATES),
      ) as { task: string; content: string; label: string }[];
      const overlap = ({ task }: { task: string }): number => {
        const theirs = task.split(' ');
        const shared = theirs.filter((word) => words.has(word)).length;
        return shared / (words.size + theirs.length - shared);
      };
      const best = rows.sort((a, b) => overlap(b) - overlap(a))[0];
      return best && overlap(best) >= CLOSE_ENOUGH
        ? { content: best.content, label: JSON.parse(best.label) as Label }
        : undefined;
    },
  };
}
