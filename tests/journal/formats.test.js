// Each fixture is a journal as a released version wrote it. To add one for a new format, run this file with
// WEIR_WRITE_FIXTURE=format-N.db. Never write an old one again.
import { copyFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { defineTool } from '../../src/tools/function-tool.ts';
import { call, setUp, task, taskOf, tempFolder } from '../support/runs.js';

const folder = fileURLToPath(new URL('fixtures', import.meta.url));
const LONG = 'A long output, which is stored compressed. '.repeat(400);
const flow = {
  mailbox_capacity: 2,
  tasks: [
    task('draft', { back_edges: [{ target: 'draft', max_iterations: 1 }] }),
    task('plan', { depends_on: 'draft', generates_tasks: true, grants: ['peek', 'send'] }),
    task('gated', { approval_required: true }),
    task('report', { depends_on: ['plan', 'gated'], tools: ['mesh_recv', 'bb_read'] }),
  ],
};
const planned = (id, tools) => ({ id, specialist: 'analyst', mandate: `do:${id}`, tools });
const TURNS = {
  draft: [LONG],
  plan: [{ json: [planned('reader', ['peek', 'bb_publish', 'mesh_post']), planned('sender', ['send'])] }],
  reader: [
    call('peek'),
    call('bb_publish', { key: 'k', value: 'on the board' }),
    call('mesh_post', { target: 'report', message: 'in the mail' }),
  ],
  sender: [call('send')],
  report: [call('mesh_recv'), call('bb_read', { key: 'k' })],
};
const tools = (send) => [
  defineTool({ name: 'peek', description: 'Reads', effect: 'read', execute: () => 'a private fact' }),
  defineTool({ name: 'send', description: 'Sends', execute: send }),
];
const scripted = (request) => TURNS[taskOf(request)]?.[request.results.length];

if (process.env.WEIR_WRITE_FIXTURE)
  test('a journal is written, and copied in the middle of a run', async () => {
    const never = new Promise(() => {});
    const { run, runner, model } = setUp((request) => scripted(request) ?? never, { namedTools: tools(() => never) });
    await run([task('draft')], { runId: 'finished', workspace: '/' });
    run(flow, { runId: 'half-done', workspace: '/' });
    await vi.waitUntil(() => model.requests.some(({ results }) => results.length === 3));
    (await runner.runs.journal()).db.prepare('VACUUM INTO ?').run(join(folder, process.env.WEIR_WRITE_FIXTURE));
    expect(readdirSync(folder)).toContain(process.env.WEIR_WRITE_FIXTURE);
  });

test.each(readdirSync(folder))(
  '%s opens whole, and its half-finished run resumes with no call made again',
  async (name) => {
    const home = tempFolder();
    copyFileSync(join(folder, name), join(home, 'weir.db'));
    const send = vi.fn();
    const { runner, asked } = setUp((request) => scripted(request) ?? `saw ${request.results.join()}`, {
      home,
      namedTools: tools(send),
    });
    expect(await runner.runs.list()).toMatchObject([
      { id: 'half-done', status: 'interrupted' },
      { id: 'finished', status: 'completed' },
    ]);
    expect((await runner.runs.result('finished')).output).toBe(LONG);

    const result = await runner.resume('half-done', { onApproval: ({ kind }) => kind !== 'in_doubt' });
    expect(result).toMatchObject({
      status: 'completed',
      output: expect.stringMatching(/in the mail[\s\S]*on the board/),
      warnings: [],
      usage: { model_calls: 13 },
      tasks: {
        draft: { iterations: 1 },
        reader: { output: expect.stringContaining('a private fact'), taint: { confidentiality: 'sensitive' } },
      },
    });
    expect(asked().sort()).toEqual(['gated', 'reader', 'report', 'report', 'report', 'sender']);
    expect(send).not.toHaveBeenCalled();
  },
);
