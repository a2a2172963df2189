import { expect, test } from 'vitest';
import { startCollector } from '../support/collector.js';
import { call, setUp, task, taskOf } from '../support/runs.js';

const SECRET = 'hunter2hunter2';
const files = { '.env': `KEY=${SECRET}`, 'notes.txt': 'private-notes' };
const keeper = (id, fields) => task(id, { clearance: 'secret', tools: ['file_read'], ...fields });

async function traced(script, capture = 'span_only') {
  const collector = await startCollector();
  const env = { PATH: process.env.PATH, ...collector.env, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: capture };
  return { collector, ...setUp(script, { env, files, modelSettings: { clearance: 'secret' } }) };
}

const readsNotes = (request) => {
  if (taskOf(request) === 'broken') throw new Error('error-words');
  return request.results.length === 0 ? call('file_read', { path: 'notes.txt' }) : 'output-words';
};
const notesFlow = [task('read', { tools: ['file_read'] }), task('broken')];

test.each(['', 'no_content', 'event_only'])('no text leaves when content capture is "%s"', async (capture) => {
  const { collector, run } = await traced(readsNotes, capture);
  await run(notesFlow, { input: 'input-words' });
  expect(collector.named('execute_tool file_read')).toHaveLength(1);
  expect(collector.text()).not.toMatch(/-words|notes|do:read/);
});

test('with the opt-in, spans hold sensitive prompts, replies, arguments, results and errors', async () => {
  const { collector, run } = await traced(readsNotes);
  await run(notesFlow, { input: 'input-words' });
  const said = (role, content) => ({ role, parts: [{ type: 'text', content }] });

  const [first, second] = collector.named('chat scripted').filter(({ status }) => status.code === 0);
  expect(first.attributes['gen_ai.input.messages'].at(-1)).toEqual(said('user', expect.stringContaining('do:read')));
  expect(first.attributes['gen_ai.output.messages'][0].parts).toMatchObject([{ type: 'tool_call', name: 'file_read' }]);
  expect(second.attributes['gen_ai.output.messages']).toEqual([said('assistant', 'output-words')]);
  expect(collector.named('execute_tool file_read')[0].attributes).toMatchObject({
    'gen_ai.tool.call.arguments': { path: 'notes.txt' },
    'gen_ai.tool.call.result': expect.stringContaining('private-notes'),
  });
  expect(collector.named('invoke_agent broken')[0].status.message).toContain('error-words');
  expect(collector.named('invoke_workflow test')[0].attributes['gen_ai.input.messages']).toEqual([
    said('user', 'input-words'),
  ]);
});

test('a secret stays out of outputs, errors, tool names, arguments and generated ids', async () => {
  const { collector, run } = await traced((request) => {
    const { results } = request;
    const id = taskOf(request);
    if (id === 'open') return 'open-words';
    if (id === 'child') throw new Error(`failed over ${SECRET}`);
    if (results.length === 0) return call('file_read', { path: '.env' });
    if (results.length === 1) return call(SECRET, { path: SECRET });
    if (results.length === 2) return call('file_read', { path: SECRET });
    return id === 'plan' ? { json: [{ id: SECRET, specialist: 'analyst', mandate: 'do:child' }] } : SECRET;
  });
  const result = await run([
    task('open'),
    keeper('plan', { generates_tasks: true }),
    keeper('after', { depends_on: ['plan'] }),
    keeper('tell'),
  ]);

  expect(result).toMatchObject({ output: SECRET, error: expect.stringContaining(SECRET) });
  expect(collector.text()).not.toContain(SECRET);
  expect(collector.text()).toContain('open-words');
  expect(collector.named('invoke_agent (withheld 1)')[0].status.code).toBe(2);
  expect(collector.named('execute_tool (withheld)')).toHaveLength(2);
});

test('a job that is interrupted after reading a secret tells nothing', async () => {
  const stop = new AbortController();
  const { collector, run } = await traced(({ results }) => {
    if (results.length === 2) stop.abort();
    return results.length === 0 ? call('file_read', { path: '.env' }) : call(SECRET);
  });
  expect((await run([keeper('a')], { signal: stop.signal })).status).toBe('interrupted');
  expect(collector.named('execute_tool (withheld)')).not.toEqual([]);
  expect(collector.text()).not.toContain(SECRET);
});

test('a declassified answer is told, and what led to it is not', async () => {
  const { collector, run } = await traced(({ results }) =>
    results.length === 0 ? call('file_read', { path: '.env' }) : { json: { has_key: true } },
  );
  const output_schema = {
    type: 'object',
    properties: { has_key: { type: 'boolean' } },
    required: ['has_key'],
    additionalProperties: false,
  };
  await run([keeper('a', { declassify: 'public', output_schema })]);
  expect(collector.named('invoke_agent a')[0].attributes['gen_ai.output.messages'][0].parts[0].content).toBe(
    '{"has_key":true}',
  );
  expect(collector.text()).not.toContain(SECRET);
});

test('a secret parameter stays out of the names that it fills', async () => {
  const { collector, run } = await traced(() => 'ok');
  const flow = {
    name: 'check-{{ word }}',
    parameters: { word: { type: 'string', label: 'secret' } },
    tasks: [task('try-{{ word }}', { clearance: 'secret' })],
  };
  expect(Object.keys((await run(flow, { params: { word: SECRET } })).tasks)).toEqual([`try-${SECRET}`]);
  expect(collector.paths()).toContain('invoke_workflow dag > invoke_agent (withheld 1) > chat scripted');
  expect(collector.text()).not.toContain(SECRET);
});
