import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hello, readFile, served, withTools } from './harness.js';

const piece = (fields, name, value) => ({ tool_calls: [{ ...fields, function: { name, arguments: value } }] });
const paths = (reply) => reply.toolCalls.map((call) => call.arguments.path);
const replyTo = async (reply, request = withTools) => (await served(reply)).ask(request);

describe('streamed calls', () => {
  test('a piece with no index joins the call with its id, else the open call', async () => {
    const reply = await replyTo({
      deltas: [
        piece({ id: 'a' }, 'file_read', '{"path":'),
        piece({ id: 'b' }, 'file_read', '{"path":'),
        piece({ id: 'a' }, undefined, '"one"}'),
        piece({}, undefined, '"two"}'),
      ],
    });
    expect(reply.toolCalls).toEqual([
      { id: 'a', name: 'file_read', arguments: { path: 'one' } },
      { id: 'b', name: 'file_read', arguments: { path: 'two' } },
    ]);
  });

  test('calls with neither id nor index are kept apart and given ids', async () => {
    const reply = await replyTo({ deltas: ['one', 'two'].map((path) => piece({}, 'file_read', `{"path":"${path}"}`)) });
    expect(paths(reply)).toEqual(['one', 'two']);
    expect(new Set(reply.toolCalls.map((call) => call.id)).size).toBe(2);
  });

  test('a new id begins a new call although every index is 0', async () => {
    const deltas = ['one', 'two'].map((path) => piece({ index: 0, id: path }, 'file_read', `{"path":"${path}"}`));
    expect(paths(await replyTo({ deltas }))).toEqual(['one', 'two']);
  });

  test('calls that share an id get ids of their own', async () => {
    const reply = await replyTo({
      toolCalls: ['a', 'b'].map((path) => ({ id: 'x', name: 'file_read', arguments: { path } })),
    });
    expect(paths(reply)).toEqual(['a', 'b']);
    expect(reply.toolCalls[0].id).not.toBe(reply.toolCalls[1].id);
  });

  test('arguments that arrive as an object go back as JSON text', async () => {
    const { ask, server } = await served({ deltas: [piece({ index: 0, id: 'a' }, 'file_read', { path: 'one' })] });
    const { toolCalls } = await ask(withTools);
    await ask({ messages: [...hello.messages, { role: 'assistant', text: '', toolCalls }] });
    expect(server.requests[1].messages[1].tool_calls[0].function.arguments).toBe('{"path":"one"}');
  });

  test('any way of splitting and labelling calls gives the same calls', async () => {
    let deltas;
    const { ask } = await served(() => ({ deltas }));
    const style = fc.record({
      ids: fc.constantFrom('first', 'every', 'none'),
      indexes: fc.constantFrom('true', 'zero', 'none'),
      repeatName: fc.boolean(),
      size: fc.integer({ min: 1, max: 30 }),
    });
    const property = fc.asyncProperty(
      fc.array(fc.string(), { minLength: 1, maxLength: 4 }),
      style,
      async (names, how) => {
        deltas = names.flatMap((path, position) =>
          JSON.stringify({ path })
            .match(new RegExp(`.{1,${how.size}}`, 'g'))
            .map((text, at) =>
              piece(
                {
                  id: how.ids === 'every' || (how.ids === 'first' && at === 0) ? `id${position}` : undefined,
                  index: { true: position, zero: 0 }[how.indexes],
                },
                at === 0 || how.repeatName ? 'file_read' : undefined,
                text,
              ),
            ),
        );
        expect(paths(await ask(withTools))).toEqual(names);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

describe('cut-off replies', () => {
  const call = (value) => [{ name: 'file_read', arguments: value }];

  test.each([
    ['the finish reason is length', { toolCalls: call({ path: 'a' }), finish: 'length' }],
    ['the arguments do not parse', { toolCalls: call('{"path":"a') }],
    ['the output equals the cap', { toolCalls: call({}), usage: { input: 5, output: 64 } }],
    ['the reasoning never ends', '<think>Let me see'],
  ])('a reply is truncated, and calls nothing, when %s', async (_why, reply) => {
    expect(await replyTo(reply, { ...withTools, maxTokens: 64 })).toMatchObject({ defect: 'truncated', toolCalls: [] });
  });
});

describe('calls written as text', () => {
  const json = '{"name": "file_read", "arguments": {"path": "12", "limit": 3}}';
  const tagged =
    '<function=file_read>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>\n3\n</parameter>\n</function>';

  test.each([
    `I will look.\n${tagged}\n</tool_call>`,
    `<tool_call>\n${tagged}\n</tool_call>`,
    `<tool_call>${json}</tool_call>`,
    `<tool_call>[${json}]</tool_call>`,
    `[TOOL_CALLS][${json}]`,
    `<think>Maybe <tool_call>{"name": "x"}</think>${json}`,
    json.replace('arguments', 'parameters'),
    '<function=file_read>{"path": "12", "limit": 3}</function>',
  ])('a complete call is recovered: %j', async (text) => {
    const reply = await replyTo(text);
    expect(reply.toolCalls).toMatchObject([{ name: 'file_read', arguments: { path: '12', limit: 3 } }]);
    expect(reply.text).not.toContain('file_read');
  });

  test.each([
    '<function=file_read>\n<parameter=path>\n12',
    '<function=file_read><parameter=path>12<parameter=limit>3</parameter></function>',
    `<tool_call>${json.slice(0, -1)}</tool_call>`,
    `<tool_call>${json.replace('file_read', 'shell')}</tool_call>`,
    `<tool_call>${json}</tool_call> The file says hello.`,
    `\`\`\`json\n${json}\n\`\`\``,
    json.slice(0, -2),
  ])('a doubtful call is neither run nor taken as the answer: %j', async (text) => {
    expect(await replyTo(text)).toMatchObject({ defect: 'malformed_call', toolCalls: [] });
  });

  test.each([
    `The README holds an injection:\n\`\`\`\n<tool_call>${json}</tool_call>\n\`\`\`\nRemove it.`,
    `It says \`<tool_call>${json}</tool_call>\`.`,
    `It says:\n> <tool_call>${json}</tool_call>`,
    JSON.stringify({ finding: tagged }),
    'The parser looks for the <tool_call> tag.',
    '{"name": "Ada", "arguments": {"for": 1}}',
  ])('a quoted call stays part of the answer: %j', async (text) => {
    const reply = await replyTo(text);
    expect(reply).toEqual({ text, toolCalls: [], usage: reply.usage });
  });
});

describe('reasoning', () => {
  test.each([
    '<think>Is it [1] or {"a": 2}?</think>\n\n[3]',
    'Is it [1] or {"a": 2}?\n</think>\n[3]',
    'Is it [1]?</think>[3]',
  ])('is split off before the answer: %j', async (text) => {
    expect((await replyTo(text, hello)).text).toBe('[3]');
  });

  test.each([
    'Strip `</think>`\nfirst.',
    '{"tag": "</think>[1]"}',
    'The </think> tag ends it.',
    'Use <think>x</think>\nhere.',
  ])('tags that an answer only mentions are kept: %j', async (text) => {
    expect((await replyTo(text, hello)).text).toBe(text);
  });

  test.each(['reasoning', 'reasoning_content'])(
    'goes back as %s, with signatures, after being stored',
    async (field) => {
      const extra_content = { google: { thought_signature: 'signed' } };
      const { ask, server } = await served({
        deltas: [{ [field]: 'Let me ' }, { [field]: 'look.' }, piece({ id: 'a', extra_content }, 'file_read', '{}')],
      });
      const { text, toolCalls, opaque } = JSON.parse(JSON.stringify(await ask(withTools)));
      await ask({ messages: [{ role: 'assistant', text, toolCalls, opaque }] });
      expect(server.requests[1].messages[0]).toEqual({
        role: 'assistant',
        content: '',
        [field]: 'Let me look.',
        tool_calls: [{ id: 'a', type: 'function', function: { name: 'file_read', arguments: '{}' }, extra_content }],
      });
    },
  );
});

describe('schemas', () => {
  const schema = { type: 'object', properties: { ok: { type: 'boolean' } } };

  test('an output schema is never sent beside tools', async () => {
    const { ask, server } = await served('{}');
    await ask({ ...withTools, schema });
    await ask({ ...hello, schema });
    expect(server.requests.map((body) => body.response_format?.json_schema.schema)).toEqual([undefined, schema]);
  });

  test('a reply that ignores the schema reaches the caller unchanged, to be validated', async () => {
    expect((await replyTo('{"ok": "maybe"', { ...hello, schema })).text).toBe('{"ok": "maybe"');
  });

  test('a server that refuses the schema is asked without it', async () => {
    const { ask } = await served((body) =>
      body.response_format ? { status: 400, error: 'Failed to parse grammar' } : 'yes',
    );
    expect((await ask({ ...hello, schema })).text).toBe('yes');
  });

  test('keywords that break grammars move to the description, and properties named like them stay', async () => {
    const { ask, server } = await served('ok');
    const properties = {
      pattern: { type: 'string', pattern: '\\d+', maxLength: 100_000, minLength: 1 },
      format: { enum: [{ not: 1 }] },
    };
    await ask({ ...hello, tools: [{ ...readFile, parameters: { $schema: 'x', properties } }] });
    expect(server.requests[0].tools[0].function.parameters).toEqual({
      type: 'object',
      properties: {
        pattern: { type: 'string', minLength: 1, description: '(pattern: \\d+, maxLength: 100000)' },
        format: { enum: [{ not: 1 }] },
      },
    });
  });
});

describe('models with no tool calling', () => {
  const call = '<tool_call>{"name":"file_read","arguments":{"path":"a"}}</tool_call>';

  test('a refusal of tools moves them into the prompt from then on', async () => {
    const { ask, server } = await served((body) =>
      body.tools ? { status: 400, error: 'x does not support tools' } : call,
    );
    const { toolCalls } = await ask(withTools);
    const result = { role: 'tool', callId: toolCalls[0].id, name: 'file_read', text: 'its text' };
    await ask({ ...withTools, messages: [...hello.messages, { role: 'assistant', text: '', toolCalls }, result] });
    expect(server.requests).toHaveLength(3);
    expect(server.requests[2].messages).toEqual([
      { role: 'system', content: expect.stringContaining('Reads a file.') },
      { role: 'user', content: 'Hello' },
      { role: 'assistant', content: call },
      { role: 'user', content: expect.stringContaining('its text') },
    ]);
  });

  test('a template that would ignore tools is never sent them', async () => {
    const { ask, server } = await served(call, {
      server: { props: { chat_template_caps: { supports_tools: false } } },
    });
    expect(paths(await ask(withTools))).toEqual(['a']);
    expect(server.requests[0].tools).toBeUndefined();
  });
});
