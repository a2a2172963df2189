import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { JobLog } from '../../src/cluster/job-log.ts';
import { issueJobs, readJobs, revokeJobs, takeJob } from '../../src/cluster/job-table.ts';
import { PostgresJournal } from '../../src/cluster/postgres-journal.ts';
import { until, useServers } from './fixture.js';
import { freePort, PASSWORD, sql } from './servers.js';

const servers = useServers({ temporal: false });
const SPEC = { name: 'test', kind: 'dag', plan: { machine: 'dag', shape: {} } };
const warning = (message) => ({ type: 'warning', message, at: 0 });
const messagesIn = async (journal) => (await journal.events('r')).events.map(({ message }) => message);

async function open(url, options) {
  const journal = await PostgresJournal.open(url, options);
  onTestFinished(() => journal.close());
  return journal;
}

/** The run `r`, with the logs of as many jobs as workers would hold. */
async function runWithJobs(url, count) {
  const journal = await open(url);
  const { db } = journal;
  const owner = await journal.create('r', SPEC, {});
  onTestFinished(() => owner.release().catch(() => {}));
  const at = journal.epochOf(owner);
  const issues = Array.from({ length: count }, (_, index) => ({
    job: { key: `t${index}#1` },
    queue: 'q',
    cancelled: false,
  }));
  const hold = async ({ ticket }) => {
    await takeJob(db.query, at, ticket, { worker: 'w', holder: `h${ticket}` });
    return new JobLog(db, { ...at, holder: { ticket, id: `h${ticket}` } });
  };
  return { journal, owner, at, logs: await Promise.all((await issueJobs(db.query, at.run, issues)).map(hold)) };
}

/**
 * A way to the database that, once `cutEvery` is set, drops the connection in place of every so-manieth answer.
 * `ends` has the two sockets and the first message of each connection.
 */
async function flakyLink(url) {
  const link = { cuts: 0, ends: [] };
  let answers = 0;
  const proxy = createServer((near) => {
    const far = connect(servers.postgres.port, '127.0.0.1').setNoDelay();
    for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => near.destroy() && far.destroy());
    near.setNoDelay().pipe(far);
    near.once('data', (opening) => link.ends.push({ near, far, opening }));
    far.on('data', (data) => {
      if (!link.cutEvery || ++answers % link.cutEvery !== 0) return near.write(data);
      link.cuts++;
      near.destroy();
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return Object.assign(link, { url: url.replace(`:${servers.postgres.port}/`, `:${proxy.address().port}/`) });
}

test('with answers from the database lost, each write counts once, and a cursor skips no event', async () => {
  const url = await servers.postgres.newDatabase();
  const link = await flakyLink(url);
  const { logs, owner } = await runWithJobs(link.url, 6);
  const reader = await open(url);
  link.cutEvery = 23;
  const count = (log) =>
    log.exclusive('counter', (cells) => {
      const next = (cells.get('n') ?? 0) + 1;
      cells.set('n', next);
      log.append(warning(`count ${next}`));
      return next;
    });
  const counts = [];
  let writing = true;
  const writers = Promise.all(
    [...logs, owner].map(async (log, writer) => {
      for (let turn = 0; turn < 20; turn++) {
        log.append(warning(`${writer} says ${turn}`));
        if (log !== owner && turn % 2) counts.push(await count(log));
        await log.committed();
      }
    }),
  ).finally(() => {
    writing = false;
  });
  const seen = [];
  for (let cursor = 0, last = false; !last; ) {
    last = !writing;
    const read = await reader.events('r', cursor);
    seen.push(...read.events.map(({ message }) => message));
    cursor = read.cursor;
  }
  await writers;

  const upTo = (length, say) => Array.from({ length }, (_, index) => say(index));
  expect(link.cuts).toBeGreaterThan(10);
  expect(seen).toEqual(await messagesIn(reader));
  expect(counts.sort((a, b) => a - b)).toEqual(upTo(60, (index) => index + 1));
  expect(seen.filter((text) => text.startsWith('count'))).toEqual(upTo(60, (index) => `count ${index + 1}`));
  for (let writer = 0; writer < 7; writer++)
    expect(seen.filter((text) => text.startsWith(`${writer} `))).toEqual(upTo(20, (turn) => `${writer} says ${turn}`));
});

test('a job that was taken back can write nothing, and is told so before any call', async () => {
  const { journal, at, logs } = await runWithJobs(await servers.postgres.newDatabase(), 4);
  const [idle, appending, sharing, kept] = logs;
  await revokeJobs(journal.db.query, (await readJobs(journal.db.query, at.run)).slice(0, 3));
  appending.append(warning('late'));
  for (const attempt of [
    () => idle.committed(),
    () => appending.committed(),
    () => sharing.exclusive('s', (cells) => cells.set('a', 1)),
  ])
    await expect(attempt()).rejects.toMatchObject({ code: 'conflict' });
  expect(await kept.exclusive('s', (cells) => cells.entries())).toEqual([]);
  expect(await messagesIn(journal)).toEqual([]);
});

test('once a run has a new owner, the jobs of the old one write nothing', async () => {
  const { journal, owner, logs } = await runWithJobs(await servers.postgres.newDatabase(), 1);
  await owner.release();
  expect((await journal.summary('r')).status).toBe('interrupted');
  await (await journal.claim('r')).release();
  await expect(logs[0].committed()).rejects.toMatchObject({ code: 'conflict' });
});

test('an owner keeps its run through a crash of the database', async () => {
  const url = await servers.postgres.newDatabase();
  const { journal, owner } = await runWithJobs(url, 0);
  await servers.postgres.crash();
  owner.append(warning('meanwhile'));
  await servers.postgres.start();
  await owner.committed();
  await until(async () => (await journal.summary('r')).status === 'running');
  await expect((await open(url)).claim('r')).rejects.toMatchObject({ code: 'conflict' });
  expect(await messagesIn(journal)).toEqual(['meanwhile']);
});

test('a commit survives a crash of a database that is tuned not to wait for its disk', async () => {
  const url = await servers.postgres.newDatabase();
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
  const { journal, owner } = await runWithJobs(url, 0);
  await sql(url, 'CHECKPOINT');
  owner.append(warning('a side effect begins'));
  await owner.committed({ sync: true });
  await servers.postgres.crash();
  await servers.postgres.start();
  expect(await messagesIn(journal)).toEqual(['a side effect begins']);
});

test('an owner whose connection broke gets its lock back, however late the server notices', async () => {
  const url = await servers.postgres.newDatabase();
  const link = await flakyLink(url);
  await runWithJobs(link.url, 0);
  const locks = (granted) =>
    sql(url, `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted = $1`, [granted]);
  const [{ pid }] = await locks(true);
  const [{ port }] = await sql(url, 'SELECT client_port AS port FROM pg_stat_activity WHERE pid = $1', [pid]);
  const { near, far } = link.ends.find((ends) => ends.far.localPort === port);
  near.removeAllListeners('close').destroy();
  const [first] = await until(async () => ((await locks(false)).length > 0 ? locks(false) : undefined));
  await until(async () => !(await locks(false)).some((waiter) => waiter.pid === first?.pid));
  far.destroy();
  await until(async () => (await locks(true)).some((holder) => holder.pid !== pid));
  await expect((await open(url)).claim('r')).rejects.toMatchObject({ code: 'conflict' });
});

test('a connection opens with no parameter that a pooler such as PgBouncer would refuse', async () => {
  const link = await flakyLink(await servers.postgres.newDatabase());
  await runWithJobs(link.url, 1);
  const parameters = link.ends.flatMap(({ opening }) => opening.subarray(8, -2).toString().split('\0'));
  expect(new Set(parameters.filter((_text, index) => index % 2 === 0))).toEqual(
    new Set(['user', 'database', 'application_name', 'client_encoding']),
  );
});

test('a transaction that falls silent loses its lock', async () => {
  const url = await servers.postgres.newDatabase();
  const [other, frozen] = [await open(url), await open(url, { silenceMs: 500, patienceMs: 0 })];
  const silent = frozen.db.locked(1, 'name', () => other.db.locked(1, 'name', async () => {}));
  await expect(silent).rejects.toMatchObject({ code: 'storage' });
});

test('a database that cannot hold every character is refused before anything is stored in it', async () => {
  const url = await servers.postgres.newDatabase();
  await sql(url, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
  await expect(open(url.replace(/\w+$/, 'latin'))).rejects.toThrow(/LATIN1.*UTF8/);
});

test('a space keeps any names and values, in the order in which they were first set', async () => {
  const { logs } = await runWithJobs(await servers.postgres.newDatabase(), 1);
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('\0', '\ud800', '\ud801', 'NULL', '__proto__', 'x'.repeat(9000)),
  );
  let spaces = 0;
  const property = fc.asyncProperty(
    fc.array(fc.tuple(text, fc.option(text, { nil: undefined })), { maxLength: 8 }),
    async (changes) => {
      const space = `\0${spaces++}`;
      const expected = new Map();
      const apply = (cells, [name, value]) => (value === undefined ? cells.delete(name) : cells.set(name, value));
      for (const change of changes) {
        apply(expected, change);
        await logs[0].exclusive(space, (cells) => apply(cells, change));
      }
      expect(await logs[0].exclusive(space, (cells) => cells.entries())).toEqual([...expected]);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 30 });
});

test('processes that open a new database together agree on it', async () => {
  const url = await servers.postgres.newDatabase();
  const journals = await Promise.all([url, url, url, url].map((each) => open(each)));
  expect(new Set(journals.map(({ id }) => id)).size).toBe(1);
});

test.each([
  ['newer Weir', 'UPDATE weir.format SET version = 99'],
  ["another program's", 'DROP TABLE weir.format'],
])('a schema that is "%s" is refused', async (message, spoil) => {
  const url = await servers.postgres.newDatabase();
  await open(url);
  await sql(url, spoil);
  await expect(open(url)).rejects.toMatchObject({ code: 'storage', message: expect.stringContaining(message) });
});

test('no message repeats a password', async () => {
  const url = await servers.postgres.newDatabase();
  const cases = [
    [url.replace(PASSWORD, 'hunter2'), 'authentication failed'],
    [url.replace(`:${PASSWORD}`, ''), 'PGPASSWORD'],
    [`${url}-missing`, 'does not exist'],
    [`postgres://weir:hunter2@127.0.0.1:${await freePort()}/weir`, 'Check that it is running'],
    ['postgres://weir:1/hunter2@127.0.0.1/weir', 'Percent-encode'],
    ['postgres://weir:1#hunter2@127.0.0.1/weir', 'Percent-encode'],
    ['host=127.0.0.1 password=hunter2', 'must be a URL'],
  ];
  for (const [given, expected] of cases) {
    const { message } = await open(given).catch((error) => error);
    expect(message).toContain(expected);
    expect(message).not.toMatch(new RegExp(`hunter2|${PASSWORD}`));
  }
});
