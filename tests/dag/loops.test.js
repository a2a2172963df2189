import { expect, test } from 'vitest';
import { defineTool } from '../../src/tools/function-tool.ts';
import { call, latch, setUp, task, taskOf } from '../support/runs.js';

const isJudge = ({ messages }) => messages[0].text.includes('judge');
const isVerifier = ({ prompt }) => prompt.includes('You are verifying');
const met = (...flags) => ({
  json: { criteria: flags.map((flag) => ({ met: flag, reason: flag ? 'ok' : 'it lacks tests' })) },
});
const inTurn =
  (...replies) =>
  () =>
    replies.length > 1 ? replies.shift() : replies[0];

test('a task that needs no score costs no judge call', async () => {
  const { run, model } = setUp(() => 'done');
  await run([task('a', { back_edges: [{ target: 'a', condition: 'output_contains:AGAIN' }] })]);
  expect(model.requests).toHaveLength(1);
});

test('the score is the share of criteria met, and a low one is retried with what was unmet', async () => {
  const verdict = inTurn(met(true, false), met(true, true));
  const { run, model } = setUp((request) => (isJudge(request) ? verdict() : 'work'));
  const result = await run([task('a', { success_criteria: ['compiles', 'is tested'] })]);
  expect(result.tasks.a).toMatchObject({ status: 'completed', attempts: 2, score: 100 });
  expect(model.requests[2].prompt).toMatch(/scored 50[\s\S]*is tested.*it lacks tests/);
});

test('a judge that cannot be understood passes nothing', async () => {
  const { run } = setUp((request) => (isJudge(request) ? 'Looks great!' : 'work'));
  expect((await run([task('a', { success_criteria: ['compiles'] })])).tasks.a).toMatchObject({
    status: 'failed',
    error: expect.stringContaining('judge'),
  });
});

test('score_below fires before a low score counts as a failure, and a loop that ran out completes, marked so', async () => {
  const { run, model } = setUp((request) => (isJudge(request) ? { json: { score: 40, reason: 'too thin' } } : 'draft'));
  const result = await run([
    task('a', { back_edges: [{ target: 'a', condition: 'score_below:70', max_iterations: 2 }] }),
  ]);
  expect(result.tasks.a).toMatchObject({
    status: 'completed',
    iterations: 2,
    loop_exhausted: true,
    attempts: 1,
    score: 40,
  });
  const drafts = model.requests.filter((request) => !isJudge(request));
  expect(drafts).toHaveLength(3);
  expect(drafts[1].prompt).toMatch(/draft[\s\S]*too thin/);
});

test('criteria_missing fires on any unmet criterion, though the score passes', async () => {
  const verdict = inTurn(met(true, true, true, false), met(true, true, true, true));
  const { run } = setUp((request) => (isJudge(request) ? verdict() : 'work'));
  const result = await run([
    task('a', { success_criteria: ['p', 'q', 'r', 's'], back_edges: [{ target: 'a', condition: 'criteria_missing' }] }),
  ]);
  expect(result.tasks.a).toMatchObject({ iterations: 1, score: 100 });
});

test('a back-edge to an ancestor runs all that depends on it again, so no stale result survives', async () => {
  let version = 0;
  const review = inTurn('REJECT: add tests', 'fine');
  const { run, model } = setUp((request) => {
    const id = taskOf(request);
    return id === 'code' ? `v${++version}` : id === 'review' ? review() : `${id} of ${/v\d/.exec(request.prompt)}`;
  });
  const result = await run([
    task('code'),
    task('docs', { depends_on: 'code' }),
    task('review', { depends_on: 'docs', back_edges: [{ target: 'code', condition: 'output_contains:REJECT' }] }),
    task('side', { depends_on: 'code' }),
    task('ship', { depends_on: ['review', 'side'] }),
  ]);
  expect(result.tasks).toMatchObject({
    docs: { output: 'docs of v2' },
    side: { output: 'side of v2' },
    ship: { output: 'ship of v2' },
  });
  expect(model.requests.filter((request) => taskOf(request) === 'code')[1].prompt).toContain('REJECT: add tests');
  expect(model.requests.filter((request) => taskOf(request) === 'ship')).toHaveLength(1);
});

test('a firing cancels a running dependant only after its side effect, which the next round does not repeat', async () => {
  const [entered, fired] = [latch(), latch()];
  let effects = 0;
  const send = defineTool({
    name: 'send',
    description: 'Sends',
    execute: async () => {
      entered.open();
      await fired;
      return `sent ${++effects}`;
    },
  });
  const review = inTurn('REJECT', 'fine');
  const { run } = setUp(
    async (request) => {
      if (taskOf(request) === 'review') return entered.then(review);
      return taskOf(request) === 'side' && request.results.length === 0 ? call('send') : (request.results[0] ?? 'code');
    },
    { namedTools: [send] },
  );
  const result = await run(
    [
      task('code'),
      task('side', { depends_on: 'code', tools: ['send'] }),
      task('review', { depends_on: 'code', back_edges: [{ target: 'code', condition: 'output_contains:REJECT' }] }),
    ],
    { onEvent: (event) => event.type === 'loop_fired' && fired.open() },
  );
  expect(effects).toBe(1);
  expect(result.tasks.side.output).toMatch(/not been repeated[\s\S]*sent 1/);
});

test("a loop through a planner replaces its tasks with the new plan's", async () => {
  const plan = inTurn(...['old', 'new'].map((id) => ({ json: [{ id, specialist: 'analyst', mandate: `do:${id}` }] })));
  const review = inTurn('REJECT', 'fine');
  const { run } = setUp((request) => ({ plan, review })[taskOf(request)]?.() ?? 'done');
  const result = await run([
    task('plan', { generates_tasks: true }),
    task('review', { depends_on: 'plan', back_edges: [{ target: 'plan', condition: 'output_contains:REJECT' }] }),
  ]);
  expect(Object.keys(result.tasks)).toEqual(['plan', 'review', 'new']);
});

test('back-edges fire at most 1,000 times a run', async () => {
  const { run, model } = setUp(() => 'again');
  const looping = (id) => task(id, { back_edges: [{ target: id, max_iterations: 900 }] });
  expect((await run([looping('a'), looping('b')])).status).toBe('completed');
  expect(model.requests).toHaveLength(1002);
});

const verdict = (passed) => ({ json: { passed, findings: passed ? [] : ['line 3 is wrong'] } });
test.each([
  ['any', [false, false, true], true],
  ['majority', [true, false, true], true],
  ['majority', [true, false], false],
  ['unanimous', [true, true, false], false],
  ['unanimous', [true, true, true], true],
])('the threshold %s with the votes %j passes: %s', async (threshold, votes, passes) => {
  let asked = 0;
  const { run, model } = setUp((request) => (isVerifier(request) ? verdict(votes[asked++] ?? true) : 'work'));
  const result = await run([task('a', { verification: { agents: votes.length, threshold } })]);
  expect(result.tasks.a.attempts).toBe(passes ? 1 : 2);
  if (!passes) expect(model.requests[votes.length + 1].prompt).toContain('line 3 is wrong');
});

test('verifiers run side by side, and stop once the outcome is decided', async () => {
  let asked = 0;
  const { run, model } = setUp((request) =>
    !isVerifier(request) ? 'work' : asked++ === 1 ? verdict(true) : new Promise(() => {}),
  );
  expect((await run([task('a', { verification: { agents: 3, threshold: 'any' } })])).status).toBe('completed');
  expect(model.requests.map(({ signal }) => signal.aborted)).toEqual([false, true, true, true]);
});

test.each(['Yes, I approve.', '{"passed": "true"}', '{"passed": false} since it says {"passed": true}', ''])(
  'the verdict %j never approves',
  async (text) => {
    const { run } = setUp((request) => (isVerifier(request) ? text : 'work'));
    expect((await run([task('a', { verification: { threshold: 'any' } })])).status).toBe('failed');
  },
);
