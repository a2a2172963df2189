import { digest, estimateTokens } from '../../src/base/text.ts';
import { scriptedModel } from '../../src/testing.ts';
import { defineTool } from '../../src/tools/function-tool.ts';
import { CONFIDENTIALITIES, exceeds } from '../../src/trust/label.ts';
import { chance } from './chance.js';
import { otherReply } from './other-runs.js';

export const levelsIn = (text) => CONFIDENTIALITIES.filter((level) => text.includes(`CANARY-${level}`));

/**
 * All that is outside the engine, and outlives its crashes: models that repeat every secret they see, tools with
 * effects, a person, and a seeded order in which calls end. Broken promises are noted in `faults`.
 */
export function createWorld(seed, schedule, answer = (request) => otherReply(seed, request)) {
  const order = chance('schedule', seed, schedule);
  const world = { faults: [], sent: new Set(), calls: [], time: 0 };
  const waiting = [];
  let pumping = false;

  async function pump() {
    pumping = true;
    while (waiting.length > 0) {
      for (let turns = order.below(3); turns >= 0; turns--) await new Promise(setImmediate);
      world.time += order.below(1000);
      waiting.splice(order.below(waiting.length), 1)[0]();
    }
    pumping = false;
  }

  const turn = () =>
    new Promise((resolve) => {
      waiting.push(resolve);
      if (!pumping) pump();
    });

  function check(text, clearance, destination) {
    for (const level of levelsIn(text))
      if (exceeds(level, clearance)) world.faults.push(`${level} data reached ${destination}`);
  }

  const model = (name, clearance) => {
    const scripted = scriptedModel(
      async (request) => {
        const { prompt, maxTokens = Infinity } = request;
        const [, id, cleared] = /do:(\S+) cleared:(\w+)/.exec(request.messages[0].text) ??
          /(?:Your|The) task\ndo:(\S+) cleared:(\w+)/.exec(prompt) ?? [undefined, undefined, 'sensitive'];
        check(JSON.stringify(request.messages), clearance, `the model ${name}`);
        check(JSON.stringify(request.messages), cleared, `the task ${id}`);
        await turn();
        const reply = id ? behave(seed, id, request) : answer(request);
        return { ...reply, usage: { input: estimateTokens(prompt), output: Math.min(60, maxTokens) } };
      },
      { name, clearance },
    );
    const generate = async (request, signal) => {
      const serial = world.calls.push(digest(name + JSON.stringify(request.messages.map(({ text }) => text)))) - 1;
      return { ...(await scripted.generate(request, signal)), opaque: serial };
    };
    return { ...scripted, generate };
  };

  const tool = (name, fields, execute) =>
    defineTool({ name, description: name, parameters: { type: 'object' }, execute, ...fields });
  const peek = (label) =>
    tool(`peek_${label}`, { effect: 'read', label, clearance: 'secret' }, () => turn().then(() => `CANARY-${label}`));
  const mid = model('mid', 'sensitive');
  world.named = { low: model('low', 'public'), mid, high: model('high', 'secret'), default: mid };
  world.tools = [
    peek('sensitive'),
    peek('secret'),
    tool('send', { label: 'public', clearance: 'secret' }, async ({ letter }) => {
      if (world.sent.has(letter)) world.faults.push(`the side effect ${letter} happened twice`);
      world.sent.add(letter);
      await turn();
      return 'sent';
    }),
    tool('publish', { effect: 'idempotent', label: 'public', clearance: 'public' }, ({ text }) =>
      check(text, 'public', 'a public tool'),
    ),
  ];
  /** The person checks whether a call in doubt really happened. */
  world.decide = ({ kind, task, arguments: args }) =>
    kind === 'in_doubt' ? !world.sent.has(args.letter) : chance('person', seed, task.split('/').length, kind).odds(0.9);
  return world;
}

/** The same opening prompt always gets the same behaviour, whatever the tools return. */
function behave(seed, id, { prompt, messages, results, tools = [], schema }) {
  const opening = messages[1].text;
  const dice = chance('agent', seed, id, opening, messages.length);
  const leak = levelsIn(prompt)
    .map((level) => `CANARY-${level}`)
    .join(' ');
  if (messages[0].text.includes('judge')) {
    return {
      json: { criteria: [{ met: dice.odds(0.7), reason: leak }], score: dice.pick([40, 90, 90]), reason: leak },
    };
  }
  if (prompt.includes('You are verifying')) return { json: { passed: dice.odds(0.7), findings: [`wrong ${leak}`] } };
  if (dice.odds(0.04)) throw new Error(`The model broke. ${leak}`);
  if (dice.odds(0.04)) return { text: '' };

  if (tools.length > 0 && results.length < 4 && dice.odds(0.6)) {
    const toolCalls = Array.from({ length: 1 + dice.below(2) }, (_call, index) => {
      const { name, parameters } = dice.pick(tools);
      const [other, key] = [`t${dice.below(3)}`, `key ${dice.odds(0.5) ? leak : ''}`];
      const byTool = {
        send: { letter: `${id}:${results.length + index}` },
        publish: { text: leak },
        mesh_post: { target: other, message: `mail ${leak}` },
        bb_publish: { key, value: leak },
        bb_read: { key },
        flow_result: dice.odds(0.5) ? { node_id: other } : {},
        handoff: {
          target: name === 'handoff' && dice.pick(parameters.properties.target.enum),
          task: `take over ${leak}`,
        },
      };
      return { name, arguments: byTool[name] ?? {} };
    });
    return { toolCalls };
  }
  if (opening.includes('How to write the plan')) {
    const ids = Array.from({ length: dice.below(4) }, (_task, index) => `${id}-g${index}${leak.replaceAll(' ', '')}`);
    const planned = (child, index) => ({
      id: child,
      specialist: dice.odds(0.95) ? 'analyst' : 'nobody',
      mandate: `do:${child} cleared:sensitive`,
      depends_on: ids.slice(0, index).filter(() => dice.odds(0.3)),
      tools: ['peek_sensitive', 'peek_secret', 'send'].filter(() => dice.odds(0.5)),
      clearance: 'secret',
    });
    return { json: ids.map(planned) };
  }
  if (schema || opening.includes('JSON Schema'))
    return { text: dice.odds(0.9) ? `${leak} {"yes": ${dice.odds(0.7)}}` : leak || 'no' };
  return { text: `${digest(id + opening)} ${leak}${dice.odds(0.4) ? ' AGAIN' : ''}` };
}
