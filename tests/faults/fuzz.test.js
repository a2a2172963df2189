import { Command, CommanderError } from 'commander';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findJson, readTyped } from '../../src/agent/json-reply.ts';
import { OUTSIDE, readPlan } from '../../src/agent/plan-reading.ts';
import { checkWorkflow } from '../../src/builder/check.ts';
import { exportWorkflow, upgradeWorkflow } from '../../src/builder/identity.ts';
import { documentProblems } from '../../src/builder/parse.ts';
import { withParamFlag, withStartFlags, withWorkspaceFlags } from '../../src/cli/flags.ts';
import { checkReply } from '../../src/models/reply.ts';
import { looping, rejoining } from '../builder/workflows.js';

const options = { seed: Number(process.env.WEIR_SEED ?? 1), numRuns: Number(process.env.WEIR_FUZZ_RUNS ?? 400) };
const holds = (...parts) => fc.assert(fc.asyncProperty(...parts), options);

const soup = (pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 40 }).map((list) => list.join(''));
const JSON_PIECES = [...'[]{}",:\\\' \n1-', '```json\n', '```', '"mandate"', '"id"', 'null', '//', '/*', '\ud83d'];
const name = fc.constantFrom('a', 'b', 'c', 'a-2', 'task-1', '', ' ', '/a', 'outer', '__proto__', 'constructor', 1);
const prose = soup(['Here it is', '.', ' ', '\n', '[see below]', '{braces}', "it's", '"', '```json\n', '```', ']']);
const plain = (value) => JSON.parse(JSON.stringify(value));

test('JSON comes back exactly, whatever prose surrounds it', () =>
  holds(prose, fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 4 })), prose, async (before, value, after) => {
    const text = `${before}\n${JSON.stringify(value)}\n${after}`;
    expect(await readTyped(text, { type: 'object' })).toEqual({ value: plain(value) });
  }));

test('JSON that is cut off is never taken for a typed output', () =>
  holds(fc.array(fc.jsonValue({ maxDepth: 3 })), fc.nat(), async (list, at) => {
    const text = JSON.stringify({ list });
    expect(await readTyped(text.slice(0, at % text.length), { type: ['object', 'array'] })).toHaveProperty('problem');
  }));

test('any text gives values that can be stored', () =>
  holds(soup(JSON_PIECES), async (text) => {
    const { values } = await findJson(text);
    expect(values).not.toContain(undefined);
    expect(plain(values)).toHaveLength(values.length);
  }));

const rules = {
  specialists: ['analyst'],
  models: [],
  reachable: new Set(['outer', 'a']),
  mayPlan: false,
  mostTasks: 6,
  problemWith() {},
};
const mostly = (usual) => fc.oneof({ weight: 12, arbitrary: usual }, fc.jsonValue({ maxDepth: 2 }));
const planned = fc.record({
  id: mostly(name),
  specialist: mostly(fc.constant('analyst')),
  mandate: mostly(fc.constant('Do it.')),
  depends_on: mostly(fc.array(name, { maxLength: 2 })),
});

test('a plan gives distinct tasks that can all run, and accounts for each that it leaves out', () =>
  holds(fc.array(planned, { maxLength: 6 }), async (plan) => {
    const { tasks, problems } = await readPlan(JSON.stringify(plan), rules);
    expect(tasks.length + problems.length).toBe(plan.length);
    const done = new Set([...rules.reachable].map((id) => OUTSIDE + id));
    for (const _round of tasks) {
      for (const { id, depends_on } of tasks) if (depends_on.every((need) => done.has(need))) done.add(id);
    }
    expect(done.size).toBe(rules.reachable.size + tasks.length);
  }));

test('a plan that is cut off always has a problem', () =>
  holds(fc.array(planned, { minLength: 1, maxLength: 8 }), fc.nat(), async (plan, at) => {
    const text = JSON.stringify(plan);
    const { tasks, problems } = await readPlan(text.slice(0, at % text.length), rules);
    expect(problems).not.toEqual([]);
    expect(tasks.length).toBeLessThanOrEqual(rules.mostTasks);
  }));

const CALL_PIECES = [
  ...['<tool_call>', '</tool_call>', '[TOOL_CALLS]', '<|python_tag|>', '<think>', '</think>', 'So', ...'[]{}"`\n ,'],
  ...['<function=go>', '<function=stop>', '</function>', '<parameter=__proto__>', '</parameter>'],
  ...['{"name":"go","arguments":{}}', '{"name":"stop","arguments":{}}', '{"name":"go","arguments":"[1]"}'],
];
const tools = [{ name: 'go', parameters: { type: 'object', properties: {} } }];
const replyTo = (text) => checkReply({ text, calls: [] }, { messages: [], tools });

test('a call in prose names an offered tool and has an object of arguments', () =>
  holds(
    soup(['<tool_call>', '<function=go></function>', '{"name":"go","arguments":{}}']),
    soup(CALL_PIECES),
    async (a, b) => {
      for (const call of [a, b, a + b].flatMap((text) => replyTo(text).toolCalls)) {
        expect([call.name, Object.getPrototypeOf(call.arguments)]).toEqual(['go', Object.prototype]);
      }
    },
  ));

test('no call is taken from text that an answer quotes as a JSON string', () =>
  holds(soup(CALL_PIECES), async (text) => {
    expect(replyTo(`The file says ${JSON.stringify(text)}, oddly.`).toolCalls).toEqual([]);
  }));

/** Every `[holder, key]` in a value. */
const slots = (value) =>
  Object.entries(value).flatMap(([key, item]) => [
    [value, key],
    ...(item && typeof item === 'object' ? slots(item) : []),
  ]);
const stray = fc.oneof(fc.jsonValue({ maxDepth: 2 }), name, fc.constantFrom('gate', 'each', 'loop', '{{', '{{a.b}}'));
const edits = fc.array(fc.tuple(fc.nat(), stray), { minLength: 1, maxLength: 3 });

test('a workflow with any value in any place gets problems or is upgraded, and never crashes', () =>
  holds(fc.constantFrom(rejoining, looping), fc.boolean(), edits, async (make, upgraded, changes) => {
    const value = plain(upgraded ? upgradeWorkflow(make()) : make());
    const places = slots(value);
    for (const [at, replacement] of changes) {
      const [holder, key] = places[at % places.length];
      holder[key] = replacement;
    }
    for (const { message } of checkWorkflow(value)) expect(message).not.toMatch(/\[object Object\]/);
    if (documentProblems(value).length > 0) return;
    try {
      exportWorkflow(upgradeWorkflow(value));
    } catch (error) {
      expect(error.code, error.stack).toBe('input');
    }
  }));

const flag = fc.constantFrom(
  '--concurrency',
  '--max-tokens',
  '--max-cost',
  '--max-time',
  '--allow',
  '-p',
  '--base-url',
);
const word = fc
  .array(fc.constantFrom(...'019.,_-$= esh', '9'.repeat(400), 'write', '__proto__', 'http://'), { maxLength: 4 })
  .map((list) => list.join(''));

test('a flag gives a usable value or a usage error', () =>
  holds(flag, word, async (...args) => {
    const command = withParamFlag(withWorkspaceFlags(withStartFlags(new Command())));
    try {
      command
        .exitOverride()
        .configureOutput({ outputError() {} })
        .parse(args, { from: 'user' });
    } catch (error) {
      return void expect(error).toBeInstanceOf(CommanderError);
    }
    // A run's settings are stored as JSON, which has no NaN or Infinity.
    expect(plain(command.opts())).toEqual(command.opts());
  }));
