import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { call, latch, task, taskOf, tempFolder } from '../support/runs.js';
import { dag, served } from './page-server.js';

const never = () => new Promise(() => {});
const chain = [task('a'), task('b', { depends_on: ['a'] })];

describe('the flows on offer', () => {
  it('are the shipped ones and the folder’s own, in any format, broken ones marked', async () => {
    const outside = tempFolder({ 'outside.json': dag([task('a')]) });
    const { get, post, workspace } = await served([], {
      files: {
        'mine.yaml': '\uFEFFname: mine\r\ntasks:\r\n  - id: a\r\n    specialist: analyst\r\n    mandate: Go.\r\n',
        'deep/er.json': dag([task('a')]),
        'broken.yml': 'kind: dag\ntasks: 3\n',
        'package.json': '{\n  "name": "x",\n  "entry": "index"\n}',
        'compose.yaml': 'services: {}\n',
        'node_modules/x/flow.json': dag([task('a')]),
        '.hidden/flow.json': dag([task('a')]),
      },
    });
    symlinkSync(join(outside, 'outside.json'), join(workspace, 'link.json'));
    const { flows } = await get('flows');
    const own = flows.filter(({ shipped }) => !shipped).map(({ ref, kind }) => [ref, kind]);
    expect(own).toEqual([
      ['broken.yml', undefined],
      ['mine.yaml', 'dag'],
      ['deep/er.json', 'dag'],
    ]);
    expect(flows).toContainEqual(expect.objectContaining({ ref: 'review', shipped: true }));
    expect((await get('flow?flow=broken.yml')).errors[0]).toMatch(/broken.yml:2/);
    for (const flow of ['link.json', join(outside, 'outside.json'), 'deep/../mine.yaml']) {
      expect((await post('runs', { flow })).json.error).toMatch(/neither a shipped flow nor/);
      expect((await get(`flow?flow=${encodeURIComponent(flow)}`)).text).toBeUndefined();
    }
  });

  it('show their warnings and unknown personas, each at its line, before they are started', async () => {
    const files = { 'f.yaml': 'tasks:\n  - id: a\n    specialist: analist\n    mandate: Fix issue #12\n' };
    const { errors, warnings } = await (await served([], { files })).get('flow?flow=f.yaml');
    expect(errors).toEqual([expect.stringMatching(/f.yaml:3:17: error: There is no persona "analist"/)]);
    expect(warnings).toEqual([expect.stringMatching(/f.yaml:4:14: warning: YAML reads " #" as the start/)]);
  });

  it('are the shipped ones alone in an empty folder', async () => {
    const { flows } = await (await served([])).get('flows');
    expect(flows.length).toBeGreaterThan(0);
    expect(flows.every(({ shipped }) => shipped)).toBe(true);
  });
});

describe('watching', () => {
  it('pages the runs, newest first, and can leave out finished ones', async () => {
    const { run, get } = await served(() => 'ok');
    await run([task('a', { approval_required: true })], { runId: 'r0' });
    for (const runId of ['r1', 'r2']) await run([task('a')], { runId });
    const ids = async (query) => (await get(`runs?${query}`)).map(({ run_id }) => run_id);
    expect(await ids('limit=2')).toEqual(['r2', 'r1']);
    expect(await ids('limit=2&offset=2')).toEqual(['r0']);
    expect(await ids('incomplete=true')).toEqual(['r0']);
  });

  it('gives each event once over a stream that is cut and taken up again', async () => {
    const [held, started] = [latch(), latch()];
    const { run, follow, runner } = await served((request) => (taskOf(request) === 'b' ? held : 'ok'));
    const ended = run(chain, { runId: 'r', onStart: started.open });
    await started;
    const before = await follow('r', 0, (updates) => updates.some(({ events }) => events.length > 0));
    held.open('ok');
    const after = await follow('r', before.at(-1).cursor);
    await ended;
    const { events } = await (await runner.runs.journal()).events('r');
    expect([...before, ...after].flatMap((update) => update.events)).toEqual(events);
    expect([before[0].state.status, after.at(-1).state.status]).toEqual(['running', 'completed']);
  });

  it('does not give the value of a labelled parameter among a run’s details', async () => {
    const { run, get } = await served(() => 'ok');
    const parameters = { pin: { type: 'string', label: 'secret' }, topic: { default: 'dams' } };
    await run({ tasks: [task('a')], parameters }, { runId: 'r', params: { pin: '9f8e7d' } });
    const detail = await get('runs/r/detail');
    expect(detail.params).toEqual([
      ['pin', '(secret)'],
      ['topic', 'dams'],
    ]);
    expect(JSON.stringify(detail)).not.toContain('9f8e7d');
  });
});

describe('steering', () => {
  it('lets a flow read the server’s folder, not the one that the flow’s default names', async () => {
    const parameters = { target_dir: { default: tempFolder() } };
    const files = { 'f.json': dag([task('a')], { parameters }), 'sub/x': '' };
    const { post, runner, workspace } = await served(() => 'ok', { files });
    const workspaceOf = async (params) =>
      (await (await runner.runs.journal()).spec((await post('runs', { flow: 'f.json', params })).json.id)).workspace;
    expect(await workspaceOf({})).toBe(workspace);
    expect(await workspaceOf({ target_dir: 'sub' })).toBe(join(workspace, 'sub'));
  });

  it('goes on with a waiting run at each of many answers given at once, and takes no second answer', async () => {
    const tasks = ['a', 'b', 'c', 'd', 'e'].map((id) => task(id, { approval_required: true }));
    const { post, reaches, asked } = await served(() => 'done', { files: { 'f.json': dag(tasks) } });
    const { id } = (await post('runs', { flow: 'f.json' })).json;
    const { requests } = await reaches(id, 'waiting');
    const approve = async (request) => (await post(`runs/${id}/answer`, { request: request.id, answer: true })).status;
    expect(await Promise.all(requests.map(approve))).toEqual([200, 200, 200, 200, 200]);
    await reaches(id, 'completed');
    expect(asked().sort()).toEqual(['a', 'b', 'c', 'd', 'e']);
    expect(await approve(requests[0])).toBe(409);
  });

  it('records an answer to a program’s run, and leaves the resuming to the program', async () => {
    const { run, post, get, runner } = await served(() => 'done');
    const { requests } = await run([task('a', { approval_required: true })], { runId: 'r' });
    await post('runs/r/answer', { request: requests[0].id, answer: true });
    expect(await get('runs/r')).toMatchObject({ status: 'waiting', requests: [] });
    expect((await runner.resume('r')).output).toBe('done');
  });

  it('resumes a run that ran out of tokens under a higher limit', async () => {
    const { post, reaches } = await served(() => 'ok', { files: { 'f.json': dag(chain) } });
    const { id } = (await post('runs', { flow: 'f.json', budget: { tokens: 5 } })).json;
    await reaches(id, 'waiting');
    await post(`runs/${id}/resume`, { budget: { tokens: 100_000 } });
    expect((await reaches(id, 'completed')).usage.model_calls).toBe(2);
  });

  it('leaves its runs resumable when it stops', async () => {
    const script = (request) => (taskOf(request) === 'b' ? never() : 'ok');
    const { post, server, asked, again } = await served(script, { files: { 'f.json': dag(chain) } });
    const { id } = (await post('runs', { flow: 'f.json' })).json;
    await vi.waitUntil(() => asked().includes('b'), { timeout: 60_000 });
    expect((await post(`runs/${id}/resume`)).status).toBe(409);
    await server.close();
    const later = again({}, () => 'ok');
    expect((await later.runner.runs.result(id)).status).toBe('interrupted');
    expect((await later.runner.resume(id)).status).toBe('completed');
    expect(later.asked()).toEqual(['b']);
  });

  it('carries a chat’s history, node and label into the next turn', async () => {
    const nodes = [
      { id: 'desk', system_prompt: 'desk' },
      { id: 'clerk', system_prompt: 'clerk', tools: ['file_read'] },
    ];
    const flow = { kind: 'handoff', name: 'chat', entry: 'desk', nodes, edges: [{ from: 'desk', to: 'clerk' }] };
    const script = [
      call('handoff', { target: 'clerk', task: 'Look.' }),
      call('file_read', { path: 'ledger' }),
      'It is 12.',
      'Yes.',
    ];
    const { post, reaches, model } = await served(script, {
      files: { 'chat.json': JSON.stringify(flow), ledger: '12' },
    });
    const first = (await post('runs', { flow: 'chat.json', input: 'How much?' })).json.id;
    await reaches(first, 'completed');
    const second = await reaches((await post(`runs/${first}/reply`, { text: 'Sure?' })).json.id, 'completed');
    expect(second).toMatchObject({ output: 'Yes.', path: ['clerk'], taint: { confidentiality: 'sensitive' } });
    expect(model.requests.at(-1).prompt).toMatch(/How much\?[\s\S]*It is 12\.[\s\S]*Sure\?/);
  });
});
