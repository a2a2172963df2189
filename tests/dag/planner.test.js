import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { startMcpServer } from '../support/mcp-server.js';
import { call, setUp, task, taskOf } from '../support/runs.js';

const item = (id, fields = {}) => ({ id, specialist: 'reviewer', mandate: `do:${id}`, ...fields });
const flow = (fields) => [task('plan', { generates_tasks: true, ...fields }), task('merge', { depends_on: 'plan' })];

/** The planner gives these replies in turn, and the last one from then on. */
function planning(...replies) {
  let asked = 0;
  return (request) => {
    if (taskOf(request) !== 'plan') return `out:${taskOf(request)}`;
    const reply = replies[Math.min(asked++, replies.length - 1)];
    return Array.isArray(reply) ? { json: reply } : reply;
  };
}

test('every dependant of a planner waits for all its tasks and receives their outputs', async () => {
  const { run, model } = setUp(planning([item('a'), item('b', { depends_on: ['a'] })]));
  const result = await run([...flow(), task('also', { depends_on: 'plan' })]);
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'also', 'a', 'b']);
  for (const id of ['merge', 'also']) {
    expect(model.requests.find((request) => taskOf(request) === id).prompt).toMatch(/out:a[\s\S]*out:b/);
  }
  const b = model.requests.find((request) => taskOf(request) === 'b').prompt;
  expect(b).toContain('out:a');
  expect(b).not.toContain('"specialist"');
});

const two = JSON.stringify([item('a', { mandate: 'do:a with ] and } and "quotes"' }), item('b')]);
test.each([
  ['fences and prose', `Here [see below] is {my} plan [1]:\n\`\`\`json\n${two}\n\`\`\`\nDone [].`],
  ['an object around the array', `{"plan": ${two}}`],
  ['single objects', `First ${JSON.stringify(item('a'))} and then ${JSON.stringify(item('b'))}.`],
  ['a trailing comma', two.replace(/]$/, ',]')],
  ['an example before the plan', `The form is [{"id": "x", "mandate": "..."}]. So: ${two}`],
])('a plan is found in a reply with %s', async (_name, reply) => {
  const { run } = setUp(planning(reply));
  const result = await run(flow());
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'a', 'b']);
  expect(result.tasks.plan.attempts).toBe(1);
});

test.each([
  ['no plan', 'I would look at the code.', /no JSON array/],
  ['a missing field', [{ id: 'a', specialist: 'reviewer' }], /"mandate" is missing/],
  ['an unknown specialist', [item('a', { specialist: 'reviewr' })], /did you mean "reviewer"/],
  ['a cycle', [item('a', { depends_on: ['b'] }), item('b', { depends_on: ['a'] })], /cycle/],
  ['a wait for its own dependant', [item('a', { depends_on: ['merge'] })], /"merge"/],
  ['a cut-off array', two.slice(0, -20), /cut off/],
  ['the token limit', { text: two, defect: 'truncated' }, /cut off/],
])('a reply with %s is asked again with the problem', async (_name, reply, problem) => {
  const { run, model } = setUp(planning(reply, [item('good')]));
  const result = await run(flow());
  expect(model.requests[1].prompt).toMatch(problem);
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'good']);
});

test('when the last attempt is still partly invalid, the valid tasks run and the rest are listed', async () => {
  const { run } = setUp(planning([item('a'), item('bad', { specialist: 'nobody' }), item('c', { depends_on: 'bad' })]));
  const result = await run(flow());
  expect(result.status).toBe('completed');
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'a']);
  expect(result.warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining('"bad"'),
    expect.stringContaining('"c"'),
  ]);
});

test('an empty plan is a plan', async () => {
  const { run, asked } = setUp(planning('[]'));
  expect((await run(flow())).status).toBe('completed');
  expect(asked()).toEqual(['plan', 'merge']);
});

test('ids that collide are made unique, and none can pose as part of another task', async () => {
  const { run } = setUp(planning([item('merge'), item('a'), item('a'), item('plan#1/x[0]')]));
  const result = await run(flow());
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'merge-2', 'a', 'a-3', 'plan_1_x_0_']);
});

test('planners nest as deep as the limit, and the run adds no more tasks than its limit', async () => {
  const nested = (request) => ({
    json: [item(`${taskOf(request)}x`, { generates_tasks: true, tools: [] }), item('leaf')],
  });
  const { run } = setUp((request) => (request.prompt.includes('How to write the plan') ? nested(request) : 'done'));
  const result = await run(flow());
  expect(Object.keys(result.tasks).filter((id) => id.startsWith('plan'))).toEqual(['plan', 'planx', 'planxx']);

  const many = setUp(planning(['a', 'b', 'c'].map((id) => item(id))), { config: { limits: { generated_tasks: 2 } } });
  const limited = await many.run(flow());
  expect(Object.keys(limited.tasks)).toEqual(['plan', 'merge', 'a', 'b']);
  expect(limited.warnings[0].message).toContain('generated_tasks');
});

test('a model grants nothing: more than the defaults waits for a person, once for the plan', async () => {
  const writer = (id) => item(id, { operations: ['write'], clearance: 'secret', model: 'openai/elsewhere' });
  const plan = planning([writer('a'), writer('b'), item('reader')]);
  const { run, runner, model } = setUp(plan);
  const waiting = await run(flow());
  expect(waiting).toMatchObject({
    status: 'waiting',
    requests: [{ kind: 'grant' }],
    tasks: { reader: { status: 'completed' } },
  });
  await runner.runs.answer(waiting.run_id, true);
  expect((await runner.resume(waiting.run_id)).status).toBe('completed');
  expect(model.requests.find((request) => taskOf(request) === 'a').tools.map(({ name }) => name)).toContain(
    'file_write',
  );

  expect((await setUp(plan).run(flow({ grants: ['write'] }))).status).toBe('completed');
  expect((await setUp(plan).run(flow(), { allow: ['write'] })).status).toBe('completed');
});

test.each([
  [{ mcp_servers: ['search'] }, []],
  [{ tools: ['list'] }, []],
  [{ tools: ['write'] }, ['write']],
])('a server or tool that is named like an operation is not granted with it: %j', async (wishes, allow) => {
  const server = await startMcpServer({ tools: { list: () => 'listed', write: () => 'written' } });
  onTestFinished(server.close);
  const config = { mcp_servers: { search: { url: server.url } } };
  const result = await setUp(planning([item('a', wishes)]), { config }).run(flow(), { allow });
  expect(result).toMatchObject({ status: 'waiting', requests: [{ kind: 'grant' }] });
  const granted = flow({
    grants: Object.values(wishes)
      .flat()
      .map((name) => (name === 'write' ? 'search.write' : name)),
  });
  const plan = planning([item('a', wishes.tools?.[0] === 'write' ? { tools: ['search.write'] } : wishes)]);
  expect((await setUp(plan, { config }).run(granted)).status).toBe('completed');
});

test('a generated task cannot raise its clearance to read credentials', async () => {
  const plan = planning([item('a', { clearance: 'secret' })]);
  const script = (request) =>
    taskOf(request) === 'a' && request.results.length === 0 ? call('file_read', { path: '.env' }) : plan(request);
  const { run, model } = setUp(script, { files: { '.env': 'KEY=canary' }, modelSettings: { clearance: 'secret' } });
  expect((await run(flow())).refusals).toHaveLength(1);
  expect(JSON.stringify(model.requests)).not.toContain('canary');
});

test('files are shared out to fit the window, none is left out, and coverage is counted by the engine', async () => {
  const lines = (count, word) => Array.from({ length: count }, (_line, index) => `${word}${index};`).join('\n');
  const files = {
    'src/a.js': lines(300, 'a'),
    'src/b.js': lines(300, 'b'),
    'lib/big.js': lines(2000, 'big'),
    'logo.png': 'x',
    '.env': 'K=canary',
  };
  const { run, model } = setUp(planning([item('src', { files: ['./src/'] })]), {
    files,
    modelSettings: { contextWindow: 4096 },
  });
  const result = await run({ coverage: true, tasks: flow({ file_tree: true }) });
  expect(result.output).toContain('3 of 3 source files were read in full');
  expect(result.warnings).toEqual([]);
  const sent = model.requests.map(({ prompt }) => prompt).join('\n');
  for (const line of `${files['src/b.js']}\n${files['lib/big.js']}`.split('\n')) expect(sent).toContain(`\t${line}`);
  expect(sent).not.toContain('canary');
  expect(model.requests[1].prompt).toContain('your part of this job: test');
});

test('whatever a planner replies, the run ends and every task has a reported state', async () => {
  const name = fc.constantFrom('a', 'b', 'c', 'plan', 'merge', '', '__proto__');
  const planned = fc.record({
    id: name,
    specialist: fc.constantFrom('reviewer', 'constructor'),
    mandate: fc.string(),
    depends_on: fc.array(name, { maxLength: 2 }),
  });
  const reply = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'[]{}",:\\ a1') }),
    fc.json(),
    fc.array(planned).map(JSON.stringify),
  );
  const property = fc.asyncProperty(reply, async (text) => {
    const result = await setUp(planning(text)).run(flow());
    for (const { status, error } of Object.values(result.tasks)) {
      expect(['completed', 'failed', 'skipped']).toContain(status);
      expect(error ?? '').not.toMatch(/undefined|is not a function|not iterable/);
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 120 });
});

test('with coverage, a planner that gives no plan costs a warning, and every file is still read', async () => {
  const { run, model } = setUp(planning('I cannot plan.'), { files: { 'a.js': 'let a;' } });
  const result = await run({ coverage: true, tasks: flow({ file_tree: true, mandate: 'do:plan for the auditor' }) });
  expect(result).toMatchObject({
    status: 'completed',
    output: expect.stringContaining('1 of 1'),
    warnings: [{ task: 'plan' }],
  });
  expect(model.requests.at(-2).prompt).toMatch(/auditor[\s\S]*let a;/);
});

test('the whole tasks of a plan that is cut off every time still run', async () => {
  const result = await setUp(planning({ text: two.slice(0, -20), defect: 'truncated' })).run(flow());
  expect(Object.keys(result.tasks)).toEqual(['plan', 'merge', 'a']);
  expect(result.warnings[0].message).toContain('cut off');
});

test('a plan that stays partly invalid still has to pass its verifiers', async () => {
  const script = planning([item('a'), item('b', { specialist: 'nobody' })]);
  const { run, asked } = setUp((request) =>
    request.prompt.includes('You are verifying') ? { json: { passed: false, findings: ['Unsafe.'] } } : script(request),
  );
  const result = await run(flow({ verification: { agents: 1 } }));
  expect(result).toMatchObject({ status: 'failed', error: expect.stringContaining('Unsafe.') });
  expect(asked()).not.toContain('a');
});
