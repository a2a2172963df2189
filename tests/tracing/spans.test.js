import { expect, onTestFinished, test, vi } from 'vitest';
import { startCollector } from '../support/collector.js';
import { startModelServer } from '../support/model-server.js';
import { call, setUp, task, taskOf } from '../support/runs.js';

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const CALLER = 'b7ad6b7169203331';

async function traced(script, { env, answer, ...options } = {}) {
  const collector = await startCollector(answer);
  return { collector, ...setUp(script, { ...options, env: { PATH: process.env.PATH, ...collector.env, ...env } }) };
}

function complaints() {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.map(([text]) => text).join('');
}

test('a run gives spans for itself, its tasks and their calls, named by the conventions', async () => {
  const server = await startModelServer(({ messages, tools }) =>
    tools && messages.at(-1).role !== 'tool'
      ? call('file_read', { path: 'a.txt' })
      : { text: 'done', usage: { input: 30, output: 7, cached: 10 } },
  );
  onTestFinished(server.close);
  const { collector, run } = await traced([], { baseUrl: server.url, model: 'test-model', files: { 'a.txt': 'A' } });
  const result = await run([task('read', { tools: ['file_read'] }), task('sum', { depends_on: ['read'] })]);

  expect(collector.paths()).toEqual([
    'invoke_workflow test',
    'invoke_workflow test > invoke_agent read',
    'invoke_workflow test > invoke_agent read > chat test-model',
    'invoke_workflow test > invoke_agent read > chat test-model',
    'invoke_workflow test > invoke_agent read > execute_tool file_read',
    'invoke_workflow test > invoke_agent sum',
    'invoke_workflow test > invoke_agent sum > chat test-model',
  ]);
  expect(collector.named('invoke_workflow test')[0]).toMatchObject({
    kind: 1,
    resource: { 'service.name': 'weir' },
    attributes: { 'gen_ai.agent.name': 'test', 'weir.run.id': result.run_id, 'weir.run.status': 'completed' },
  });
  expect(collector.named('chat test-model').at(-1)).toMatchObject({
    kind: 3,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'test-model',
      'gen_ai.usage.input_tokens': 30,
      'gen_ai.usage.output_tokens': 7,
      'gen_ai.usage.cache_read.input_tokens': 10,
    },
  });
  for (const span of collector.spans) {
    const parent = collector.spans.find(({ spanId }) => spanId === span.parentSpanId) ?? span;
    expect(BigInt(span.startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(parent.startTimeUnixNano));
    expect(BigInt(span.endTimeUnixNano)).toBeLessThanOrEqual(BigInt(parent.endTimeUnixNano));
  }
});

test('the items of a list are under its task, and a failure marks its call, task and run', async () => {
  const { collector, run } = await traced(({ prompt }) =>
    prompt.includes('rotten') ? Promise.reject(new Error('no')) : 'ok',
  );
  await run([task('each', { for_each: '["ripe", "rotten"]' }), task('after', { depends_on: ['each'] })]);

  expect(collector.paths()).toContain(
    'invoke_workflow test > invoke_agent each > invoke_agent each[0] > chat scripted',
  );
  const failed = collector.spans.filter(({ status }) => status.code === 2);
  expect(new Set(failed.map(({ name, attributes }) => `${name}: ${attributes['error.type']}`))).toEqual(
    new Set([
      'chat scripted: model_error',
      'invoke_agent each[1]: task_failed',
      'invoke_agent each: task_failed',
      'invoke_workflow test: run_failed',
    ]),
  );
  expect(collector.named('invoke_agent after')[0].attributes['weir.task.status']).toBe('skipped');
});

test('the standard variables set the address, headers, service and parent', async () => {
  const collector = await startCollector();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.origin}/base`,
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer%20abc=, x-team=blue',
    OTEL_SERVICE_NAME: 'nightly-review',
    OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=staging',
    TRACEPARENT: `00-${TRACE}-${CALLER}-01`,
  };
  await setUp(['ok'], { env }).run([task('a')]);
  const [{ url, headers, body }] = collector.requests;
  expect(url).toBe('/base/v1/traces');
  expect(headers).toMatchObject({
    authorization: 'Bearer abc=',
    'x-team': 'blue',
    'content-type': 'application/x-protobuf',
  });
  for (const part of [Buffer.from(TRACE, 'hex'), Buffer.from(CALLER, 'hex'), 'nightly-review', 'staging'])
    expect(body.includes(part)).toBe(true);

  await setUp(['ok'], { env: { ...env, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector.origin}/exact` } }).run([
    task('a'),
  ]);
  expect(collector.requests.at(-1).url).toBe('/exact');
});

test.each([
  { OTEL_SDK_DISABLED: 'TRUE' },
  { OTEL_TRACES_EXPORTER: 'none' },
  { OTEL_TRACES_SAMPLER: 'always_off' },
  { OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' },
  { TRACEPARENT: `00-${TRACE}-${CALLER}-00` },
])('nothing is sent with %j', async (env) => {
  const { collector, run } = await traced(['ok'], { env });
  expect((await run([task('a')])).status).toBe('completed');
  expect(collector.requests).toEqual([]);
});

test('a resumed run continues its trace whoever resumes it, and a rerun starts another', async () => {
  const { collector, run, again } = await traced(() => 'ok', { env: { TRACEPARENT: `00-${TRACE}-${CALLER}-01` } });
  const { run_id } = await run([task('a'), task('b', { depends_on: ['a'], approval_required: true })]);
  const { runner } = again({ env: collector.env });
  await runner.runs.answer(run_id, true);
  await runner.resume(run_id);

  expect(new Set(collector.spans.map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
  expect(collector.paths().filter((path) => path.endsWith('scripted'))).toEqual([
    '? > invoke_workflow test > invoke_agent a > chat scripted',
    '? > invoke_workflow test > invoke_workflow test > invoke_agent b > chat scripted',
  ]);
  await runner.rerun(run_id);
  expect(collector.spans.at(-1).traceId).not.toBe(TRACE);
});

test('a run of more tasks than fit a batch loses no span', async () => {
  const { collector, run } = await traced(() => 'ok');
  await run(Array.from({ length: 600 }, (_item, index) => task(`t${index}`)));
  expect(collector.requests.length).toBeGreaterThan(2);
  expect(collector.spans).toHaveLength(1201);
  expect(new Set(collector.spans.map(({ spanId }) => spanId)).size).toBe(1201);
});

test('spans are sent while the run goes on, and again after a busy collector turned them down', async () => {
  const statuses = [503];
  const stderr = complaints();
  const { collector, run } = await traced(
    async (request) => {
      if (taskOf(request) === 'b') await vi.waitUntil(() => collector.spans.length > 0, { timeout: 60_000 });
      return 'ok';
    },
    { answer: () => statuses.shift() ?? 200 },
  );
  await run([task('a'), task('b', { depends_on: ['a'] })]);
  expect(collector.spans).toHaveLength(5);
  expect(stderr()).toBe('');
});

test.each([
  ['is down', { down: true }, /did not answer \(ECONNREFUSED\)/],
  ['never answers', { answer: () => undefined }, /did not answer \(timed out\)/],
  ['refuses the key', { answer: () => 401 }, /answered 401/],
  ['is to be reached by gRPC', { env: { OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' } }, /must be http\/protobuf or/],
  ['has no scheme', { env: { OTEL_EXPORTER_OTLP_ENDPOINT: 'not a url' } }, /must be a URL/],
  ['has a bad header', { env: { OTEL_EXPORTER_OTLP_HEADERS: 'a b=c' } }, /INVALID_HTTP_TOKEN/],
])('a run completes, with one line on stderr, when the collector %s', async (_case, { down, ...options }, problem) => {
  const stderr = complaints();
  const { collector, run } = await traced(['ok'], options);
  if (down) await collector.close();
  expect(await run([task('a')])).toMatchObject({ status: 'completed', output: 'ok' });
  expect(stderr()).toMatch(/^Traces were not sent: .*\n$/);
  expect(stderr()).toMatch(problem);
});
