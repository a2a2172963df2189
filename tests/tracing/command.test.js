import { expect, test } from 'vitest';
import { stageReplies } from '../pipeline/stages.js';
import { startCollector } from '../support/collector.js';
import { commandLine, until } from '../support/command.js';
import { task } from '../support/runs.js';

const files = { 'job.yaml': { kind: 'dag', name: 'job', tasks: [task('a'), task('b', { depends_on: ['a'] })] } };

test('after kill -9, resuming sends the spans that were open, and the trace is whole', async () => {
  const collector = await startCollector();
  let calls = 0;
  const { start, run } = await commandLine({
    files,
    env: collector.env,
    model: () => (++calls === 2 ? undefined : 'ok'),
  });
  const { child, ended } = start(['flow', 'run', 'job.yaml', '--run-id', 'one']);
  await until(() => calls === 2 && collector.named('invoke_agent a').length > 0);
  child.kill('SIGKILL');
  await ended;
  expect((await run(['runs', 'resume', 'one'])).status).toBe(0);

  expect(new Set(collector.spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(collector.paths()).toEqual([
    'invoke_workflow job',
    'invoke_workflow job > invoke_agent a',
    'invoke_workflow job > invoke_agent a > chat test-model',
    'invoke_workflow job > invoke_agent b',
    'invoke_workflow job > invoke_workflow job',
    'invoke_workflow job > invoke_workflow job > invoke_agent b',
    'invoke_workflow job > invoke_workflow job > invoke_agent b > chat test-model',
  ]);
});

test('no OpenTelemetry code is loaded unless an exporter is configured', async () => {
  const collector = await startCollector();
  const { run } = await commandLine({ files, model: () => 'ok', env: { NODE_DEBUG: 'esm,module' } });
  const loaded = async (env) => (await run(['flow', 'run', 'job.yaml'], { env })).stderr;
  const tracing = /opentelemetry|dist\/tracing-/;
  expect(tracing.test(await loaded({ OTEL_SERVICE_NAME: 'weir' }))).toBe(false);
  expect(tracing.test(await loaded(collector.env))).toBe(true);
});

test('the pipeline is traced, and its request stays out of the names', async () => {
  const collector = await startCollector();
  const replies = stageReplies();
  const model = ({ messages }) => replies(messages[0].content, messages.at(-1).content);
  const { run } = await commandLine({ model, env: collector.env });
  expect((await run(['auto', 'Answer questions on the merger', '--mode', 'generate'])).status).toBe(0);
  expect(collector.paths()).toContainEqual(expect.stringMatching(/^invoke_workflow pipeline > invoke_agent .* > chat/));
  expect(collector.text()).not.toContain('merger');
});

test('the command gives its result before it waits for a collector that hangs', async () => {
  const collector = await startCollector(() => undefined);
  const { run } = await commandLine({ files, model: () => 'ok', env: collector.env });
  const { status, stdout, stderr } = await run(['flow', 'run', 'job.yaml']);
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'ok\n' });
  expect(stderr.trim().split('\n').at(-1)).toMatch(/^Traces were not sent/);
});
