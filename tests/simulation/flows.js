import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineFlow } from '../../src/flow/load.ts';
import { flowSpec } from '../../src/runtime/flow-spec.ts';
import { chance } from './chance.js';

const OWN_TOOLS = ['peek_sensitive', 'peek_secret', 'send', 'publish'];
const MESH_TOOLS = ['mesh_post', 'mesh_recv', 'bb_publish', 'bb_read', 'bb_keys', 'flow_result', 'flow_status'];
const object = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

/**
 * A random flow that may use any feature. `settled` says that no race can change its outcome, and `exact` that none
 * can change which calls it makes. Sub-flows are written to `folder`.
 */
export function randomFlow(seed, folder, config) {
  const dice = chance('flow', seed);
  const mesh = dice.odds(0.3);
  const races = { loops: 0, verifiers: 0 };
  const tools = () => [...OWN_TOOLS, ...(mesh ? MESH_TOOLS : [])].filter(() => dice.odds(0.5));
  const clearance = () => dice.pick(['public', 'sensitive', 'sensitive', 'secret', 'secret', 'secret']);
  const model = () => dice.pick(['low', 'mid', 'mid', 'high', 'high', 'high']);
  const shared = { name: 'random', ...(mesh && { mailbox_capacity: 2, blackboard_capacity: 3 }) };

  function handoff(prefix) {
    const ids = ['t0', 't1', 't2'];
    const nodes = ids.map((id) => {
      const level = clearance();
      return {
        id,
        system_prompt: `do:${prefix}${id} cleared:${level}`,
        clearance: level,
        model_name: model(),
        tools: tools(),
      };
    });
    const edges = ids.flatMap((from) => ids.filter((to) => to !== from && dice.odds(0.7)).map((to) => ({ from, to })));
    return { kind: 'handoff', ...shared, entry: 't0', nodes, edges, max_hops: 3 };
  }

  function dag(prefix, size) {
    const tasks = [];
    for (let index = 0; index < size; index++) {
      const id = `t${index}`;
      const inputs = tasks.filter(() => dice.odds(0.4));
      const task = { id, depends_on: inputs.map((input) => input.id) };
      const typed = inputs.find((input) => input.output_schema && !input.for_each);
      tasks.push(task);
      if (inputs.length > 0 && dice.odds(0.5)) task.on_dependency_failure = 'continue';
      if (typed && dice.odds(0.5))
        task.when = `tasks.${typed.id}.status == "completed" && tasks.${typed.id}.output.yes`;
      if (dice.odds(0.1)) task.approval_required = true;
      if (dice.odds(0.15)) task.for_each = '["x", "y"]';
      const name = `${prefix}${id}${task.for_each ? '{{ item }}' : ''}`;
      if (!prefix && dice.odds(0.15)) {
        const inner = dice.odds(0.3) ? handoff('{{ caller }}.') : dag('{{ caller }}.', 2);
        task.flow = join(folder, `${id}.json`);
        task.with = { caller: name };
        writeFileSync(task.flow, JSON.stringify({ ...inner, parameters: { caller: { type: 'string' } } }));
        continue;
      }
      const level = clearance();
      Object.assign(task, {
        specialist: 'analyst',
        mandate: `do:${name} cleared:${level}`,
        clearance: level,
        model: model(),
        tools: tools(),
      });
      if (!task.for_each && dice.odds(0.2))
        Object.assign(task, { generates_tasks: true, grants: dice.odds(0.7) ? OWN_TOOLS : [] });
      else if (dice.odds(0.25))
        Object.assign(task, {
          output_schema: object({ yes: { type: 'boolean' } }),
          ...(dice.odds(0.5) && { declassify: 'public' }),
        });
      if (dice.odds(0.15)) task.success_criteria = ['it is right'];
      if (dice.odds(0.15) && ++races.verifiers)
        task.verification = { agents: 2, threshold: dice.pick(['any', 'unanimous']), verifier_model: model() };
      if (dice.odds(0.2)) {
        races.loops += prefix || task.for_each ? 2 : 1;
        const condition = dice.pick(['always', 'output_contains:AGAIN', 'score_below:70']);
        task.back_edges = [
          { target: dice.pick([id, ...task.depends_on]), condition, max_iterations: 1 + dice.below(2) },
        ];
      }
    }
    return { kind: 'dag', ...shared, tasks };
  }

  const flow = defineFlow(dice.odds(0.15) ? handoff('') : dag('', 2 + dice.below(5)));
  const settled = !mesh && races.loops <= 1;
  return {
    spec: (ownTools) => flowSpec(flow, { input: 'a request', workspace: folder }, config, ownTools),
    settled,
    exact: settled && races.loops + races.verifiers === 0,
    concurrency: dice.pick([1, 2, 8]),
    tokens: dice.odds(0.25) ? 1500 + dice.below(3000) : undefined,
  };
}
