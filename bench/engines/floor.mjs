// Not an engine: the least that recording each output costs. One table, and one commit a turn of the event loop.
import { setImmediate as nextTurn } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { mandateOf, PLAN, range } from '../prompts.mjs';
import { limited, mandatesIn, modelClient, synthesisOf, wire } from './by-hand.mjs';

export async function open(settings) {
  const db = new Database(settings.database);
  db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS outputs (text)');
  const insert = db.prepare('INSERT INTO outputs VALUES (?)');
  const pending = [];
  const commit = db.transaction(() => {
    while (pending.length > 0) insert.run(pending.splice(0, 64).join('\0'));
  });
  let committed;
  const recorded =
    (work) =>
    async (...args) => {
      const output = await work(...args);
      if (pending.push(output) === 1) committed = nextTurn().then(commit);
      await committed;
      return output;
    };
  const ask = recorded(await modelClient(settings));

  return {
    async chain(size, agent) {
      let output = '';
      for (let index = 0; index < size; index++) output = await recorded(agent)(index, output);
      return output;
    },
    fanOut: (size, agent) => Promise.all(range(size).map(recorded(agent))),
    dag: (tasks, agent, concurrency) => wire(tasks, recorded(limited(concurrency, agent))),
    swarm: async () => ask(synthesisOf(await Promise.all(mandatesIn(await ask(PLAN)).map(ask)))),
    oneCall: () => ask(mandateOf(0)),
    close: () => db.close(),
  };
}
