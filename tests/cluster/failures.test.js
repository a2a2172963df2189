import { expect, test } from 'vitest';
import { call, latch, task } from '../support/runs.js';
import { never, newCluster, numbered, startShop, until, useServers } from './fixture.js';
import { sql } from './servers.js';

const servers = useServers();

const senders = numbered(16, { tools: ['send'] });
const ids = senders.map(({ id }) => id).sort();
const atTurn = (model, turn) => model.calls.filter(({ results }) => results.length === turn);

/** Each task has made one model call and one side effect, both recorded, and its second model call is held. */
async function midway(options) {
  const shop = await startShop();
  const go = latch();
  const script = ({ task: id, results }) => (results.length === 0 ? call('send', { id }) : go.then(() => results[0]));
  const cluster = await newCluster(servers, script, { config: shop.config, ...options });
  const [one, two] = await Promise.all(['one', 'two'].map((name) => cluster.addWorker(name, { jobs: 8 })));
  const running = cluster.run(senders, { runId: 'r' });
  await until(() => atTurn(cluster.model, 1).length === senders.length);

  async function expectNothingLostOrRepeated(result = running) {
    go.open();
    const { status, tasks, usage, error } = await result;
    expect({ status, error }).toEqual({ status: 'completed', error: null });
    expect(ids.map((id) => tasks[id].output)).toEqual(ids.map((id) => `sent ${id}`));
    expect(shop.sent()).toEqual(ids);
    expect(atTurn(cluster.model, 0)).toHaveLength(senders.length);
    expect(usage.model_calls).toBe(2 * senders.length);
  }
  return { ...cluster, one, two, go, running, expectNothingLostOrRepeated };
}

test("a killed worker's tasks go on elsewhere from their last step, and its claims on the budget are freed", async () => {
  const { one, model, go, database, expectNothingLostOrRepeated } = await midway({ budget: { tokens: 1_000_000 } });
  const holds = async () =>
    (
      await sql(database, 'SELECT count(*)::integer - 1 AS n FROM weir.cells WHERE data LIKE $1', [
        '{"space":"budget"%',
      ])
    )[0].n;
  expect(await holds()).toBe(16);
  await one.stop('SIGKILL');
  // The other worker is full, so nothing has claimed them anew.
  await until(async () => (await holds()) === 8);
  go.open();
  await expectNothingLostOrRepeated();
  expect(atTurn(model, 1).filter(({ caller }) => caller === 'two')).toHaveLength(16);
});

test('a worker that is told to stop hands its tasks back, and ends', async () => {
  const { one, expectNothingLostOrRepeated } = await midway();
  expect(await one.stop('SIGTERM')).toBe(0);
  await expectNothingLostOrRepeated();
});

test('a crash of PostgreSQL while replies arrive loses none of them', async () => {
  const { go, one, model, expectNothingLostOrRepeated } = await midway();
  await servers.postgres.crash();
  go.open();
  await until(() => one.output.includes('cannot be used'));
  await servers.postgres.start();
  await expectNothingLostOrRepeated();
  expect(model.calls).toHaveLength(2 * senders.length);
});

test('a crash of Temporal interrupts no call, and the run ends once it is back', async () => {
  const { go, model, database, expectNothingLostOrRepeated } = await midway();
  await servers.temporal.crash();
  go.open();
  await until(async () => (await sql(database, `SELECT FROM weir.jobs WHERE state = 'held'`)).length === 0);
  await servers.temporal.start();
  await expectNothingLostOrRepeated();
  expect(model.calls).toHaveLength(2 * senders.length);
});

test('when every worker is gone the run says so, and this process can finish it', async () => {
  const { one, two, running, again, expectNothingLostOrRepeated } = await midway();
  await Promise.all([one.stop('SIGKILL'), two.stop('SIGKILL')]);
  expect(await running).toMatchObject({ status: 'failed', error: expect.stringContaining('No worker') });
  await expectNothingLostOrRepeated(again({ host: undefined }).runner.resume('r'));
});

test('a frozen worker that wakes after it was replaced writes nothing and starts no side effect', async () => {
  const shop = await startShop();
  const [frozen, woken] = [latch(), latch()];
  const script = ({ caller, results }) => {
    if (caller === 'sleeper') return frozen.then(() => call('send', { id: 'from the sleeper' }));
    return results.length === 0 ? call('send', { id: 'from the stand-in' }) : woken.then(() => 'done');
  };
  const { run, runner, model, addWorker, database } = await newCluster(servers, script, { config: shop.config });
  const sleeper = await addWorker('sleeper');
  const running = run([task('a', { tools: ['send'] })], { runId: 'r', keepTranscripts: true });
  await until(() => model.calls.length === 1);
  sleeper.child.kill('SIGSTOP');
  // The reply waits in the sleeper's socket.
  frozen.open();
  await addWorker('stand-in');
  await until(() => atTurn(model, 1).length === 1);

  const written = () => sql(database, 'SELECT (SELECT count(*) FROM weir.steps) AS steps, events FROM weir.runs');
  await until(async () => (await runner.runs.view('r')).tasks.get('a').usage.model_calls === 1);
  const before = await until(async () => {
    const { events } = await (await runner.runs.journal()).events('r');
    return events.at(-1).type === 'model_started' && written();
  });
  sleeper.child.kill('SIGCONT');
  await until(async () => (await sql(database, 'SELECT FROM weir.live_workers')).length === 2);
  // It ends only when its job has.
  expect(await sleeper.stop('SIGTERM')).toBe(0);
  expect(await written()).toEqual(before);
  woken.open();
  expect(await running).toMatchObject({ status: 'completed', usage: { model_calls: 2 } });
  expect(shop.sent()).toEqual(['from the stand-in']);
});

test('a side effect that a killed worker had begun is put to a person, not repeated', async () => {
  const shop = await startShop(never);
  const script = ({ results }) => results[0] ?? call('send', { id: 'once' });
  const { run, runner, model, addWorker } = await newCluster(servers, script, { config: shop.config });
  const [one, two] = await Promise.all([addWorker('one'), addWorker('two')]);
  const running = run([task('a', { tools: ['send'] })], { runId: 'r' });
  await until(() => shop.sent().length === 1);
  await { one, two }[model.calls[0].caller].stop('SIGKILL');
  expect(await running).toMatchObject({ status: 'waiting', requests: [{ kind: 'in_doubt' }] });
  await runner.runs.answer('r', false);
  expect((await runner.resume('r')).output).toContain('chose not to repeat');
  expect(shop.sent()).toEqual(['once']);
});

test('a database that has lost a confirmed write stops the run, resumably', async () => {
  const { database, go, running, runner, expectNothingLostOrRepeated } = await midway();
  // As after a failover to a replica that lagged.
  await sql(database, `UPDATE weir.jobs SET writes = writes - 2 WHERE key = '"t0#1"'`);
  go.open();
  expect(await running).toMatchObject({ status: 'failed', error: expect.stringContaining('has lost writes') });
  await expectNothingLostOrRepeated(runner.resume('r'));
});

test('a worker that once failed to read a run tries again', async () => {
  const { runner, again, database, addWorker } = await newCluster(servers, () => 'done');
  const worker = await addWorker('one');
  const rename = (from, to) => sql(database, `ALTER TABLE weir.specs RENAME ${from} TO ${to}`);
  const host = (sitting) => rename('data', 'away').then(() => runner.options.host(sitting));
  const running = again({ host }).run([task('a')]);
  await until(() => worker.output.includes('does not exist'));
  await rename('away', 'data');
  expect(await running).toMatchObject({ status: 'completed' });
});
