// Each fixture is a database as the workers of a released version left it. To add one for a new format, run this file
// with WEIR_WRITE_FIXTURE=format-N.sql. Never write an old one again.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { call, task } from '../support/runs.js';
import { never, newCluster, startShop, until, useServers } from './fixture.js';
import { program, sql } from './servers.js';

const servers = useServers();
const folder = fileURLToPath(new URL('fixtures', import.meta.url));
const OUTPUT = `An output with 'quotes', a \\, a \0 and 😀.`;
const flow = {
  mailbox_capacity: 2,
  tasks: [
    task('draft', { back_edges: [{ target: 'draft', max_iterations: 1 }] }),
    task('plan', { depends_on: 'draft', generates_tasks: true, grants: ['send'] }),
    task('gated', { approval_required: true }),
    task('report', { depends_on: ['plan', 'gated'], tools: ['mesh_recv', 'bb_read'] }),
  ],
};
const planned = (id, tools) => ({ id, specialist: 'analyst', mandate: `do:${id}`, tools });
const TURNS = {
  draft: [OUTPUT],
  plan: [JSON.stringify([planned('writer', ['send', 'bb_publish', 'mesh_post']), planned('sender', ['send'])])],
  writer: [
    call('send', { id: 'finished' }),
    call('bb_publish', { key: 'k', value: 'on the board' }),
    call('mesh_post', { target: 'report', message: 'in the mail' }),
  ],
  sender: [call('send', { id: 'begun' })],
  report: [call('mesh_recv'), call('bb_read', { key: 'k' })],
};
const scripted = ({ task: id, results }) => TURNS[id]?.[results.length];

if (process.env.WEIR_WRITE_FIXTURE)
  test('a database is dumped in the middle of a run', async () => {
    const { config, sent } = await startShop(({ id }) => (id === 'begun' ? never() : 'a private receipt'));
    const cluster = await newCluster(servers, (request) => scripted(request) ?? never(), {
      config,
      budget: { tokens: 1_000_000 },
    });
    const { run, runner, model, database, addWorker } = cluster;
    const worker = await addWorker('one', { args: ['--workspace', '/'] });
    await run([task('draft')], { runId: 'finished', workspace: '/' });
    run(flow, { runId: 'half-done', workspace: '/' }).catch(() => {});
    await until(() => sent().length === 2 && model.calls.some(({ results }) => results.length === 3));
    await worker.stop('SIGKILL');
    await runner.runs.answer('half-done', true, { request: 'gated' });
    // So that the worker is long gone, whatever the reader's clock says.
    await sql(
      database,
      `UPDATE weir.workers SET seen = 'epoch'; UPDATE weir.runs SET lease = 'epoch' WHERE lease > now()`,
    );
    const dump = execFileSync(program('pg_dump'), ['--inserts', '--no-owner', database], { encoding: 'utf8' });
    const statements = dump.replace(/^(--|\\|SET ).*|^\n/gm, '').replace(/\n+/g, '\n');
    writeFileSync(join(folder, process.env.WEIR_WRITE_FIXTURE), statements.replaceAll(`@${hostname()}`, '@host'));
    expect(statements).toContain('INSERT INTO weir.steps');
  });

test.each(readdirSync(folder).flatMap((name) => ['workers', 'this process'].map((host) => [name, host])))(
  '%s opens whole, and its half-finished run is resumed by %s with no call made again',
  async (name, host) => {
    const database = await servers.postgres.newDatabase();
    await sql(database, readFileSync(join(folder, name), 'utf8'));
    const { config, sent } = await startShop();
    const { run, runner, model, addWorker } = await newCluster(
      servers,
      (request) => scripted(request) ?? `saw ${request.results.join()}`,
      { config, database, ...(host === 'this process' && { host: undefined }) },
    );
    if (host === 'workers') await addWorker('two', { args: ['--workspace', '/'] });
    expect(await runner.runs.list()).toMatchObject([
      { id: 'half-done', status: 'interrupted', hasTranscripts: true },
      { id: 'finished', status: 'completed', hasTranscripts: false },
    ]);
    expect((await runner.runs.result('finished')).output).toBe(OUTPUT);
    expect(JSON.stringify(await runner.runs.transcript('half-done', 'writer'))).toContain('a private receipt');

    const onApproval = ({ kind }) => (kind === 'in_doubt' ? false : undefined);
    expect(await runner.resume('half-done', { onApproval })).toMatchObject({
      status: 'completed',
      output: expect.stringMatching(/in the mail[\s\S]*on the board/),
      warnings: [],
      usage: { model_calls: 13 },
      tasks: {
        draft: { iterations: 1 },
        writer: { output: expect.stringContaining('a private receipt'), taint: { confidentiality: 'sensitive' } },
      },
    });
    expect(
      model.calls
        .map(({ task: id }) => id)
        .sort()
        .join(' '),
    ).toBe('gated report report report sender writer');
    expect(sent()).toEqual([]);
    expect((await run([task('draft')])).output).toBe(OUTPUT);
  },
);
