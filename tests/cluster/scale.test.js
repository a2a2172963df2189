import { expect, test } from 'vitest';
import { latch, task } from '../support/runs.js';
import { newCluster, numbered, until, useServers } from './fixture.js';
import { PASSWORD, sql } from './servers.js';

const servers = useServers();

/** All the text in a history, with its payloads decoded. */
function textIn(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object' && value ? Object.values(value).map(textIn).join(' ') : String(value);
}

test('1,000 tasks with 20 KB outputs complete, and no word of them enters Temporal', async () => {
  const outputOf = (id) => `OUTPUT-WORDS of ${id} `.padEnd(20_000, `${id}.`);
  const plan = [{ id: 'words-of-a-planner', specialist: 'reviewer', mandate: 'do:made PLANNED-WORDS' }];
  const restEnded = latch();
  const continued = restEnded
    .then(() => until(async () => (await servers.temporal.histories(database, 'big')).length > 1))
    .then(() => 'at last');
  const script = ({ task: id }) => (id === 'plan' ? JSON.stringify(plan) : id === 'long' ? continued : outputOf(id));
  const { run, model, addWorker, database } = await newCluster(servers, script);
  const workers = await Promise.all(['one', 'two'].map((name) => addWorker(name, { deadAfter: '30s' })));

  const many = numbered(1000);
  let ended = 0;
  const result = await run([task('long'), task('plan', { generates_tasks: true }), ...many], {
    runId: 'big',
    input: 'INPUT-WORDS',
    onEvent: (event) => event.type === 'job_ended' && ++ended === 1002 && restEnded.open(),
  });
  expect(result).toMatchObject({ status: 'completed', tasks: { long: { output: 'at last' } } });
  expect(many.filter(({ id }) => result.tasks[id].output !== outputOf(id))).toEqual([]);
  // The long call was neither waited for nor begun again when the workflow continued as new.
  expect(model.calls).toHaveLength(1003);
  expect(new Set(model.calls.map(({ caller }) => caller)).size).toBe(2);

  const histories = await servers.temporal.histories(database, 'big');
  const history = textIn(histories);
  expect(history).toContain('"ticket":');
  expect(history.match(new RegExp(`WORDS|words-of|do:t|key-of-|${PASSWORD}`))).toBeNull();

  const tables = await sql(database, `SELECT tablename FROM pg_tables WHERE schemaname = 'weir'`);
  for (const { tablename } of tables) {
    const leaks = `SELECT FROM weir.${tablename} t WHERE t::text ~ $1`;
    expect(await sql(database, leaks, [`key-of-|${PASSWORD}`]), tablename).toEqual([]);
  }
  expect(workers.map(({ output }) => output).join()).not.toMatch(/warning|key-of-/);
});
