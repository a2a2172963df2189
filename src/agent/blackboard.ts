import type { BlackboardEntry } from '../journal/events.ts';
import type { Cells } from '../journal/types.ts';
import { parameters } from '../tools/page.ts';
import { carriedBy, join, PUBLIC } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import { LONGEST_VALUE, mistake, refused, textParameter } from './mesh.ts';
import { scopeOf } from './scope.ts';
import type { CallResult } from './tool-calls.ts';
import type { EngineTool } from './toolset.ts';
import { readable, withheld } from './withholding.ts';

const USUAL_BOARD = 256;
/** Authors that an entry keeps. */
const LONGEST_CHAIN = 64;

/** Each sub-flow has a board of its own. */
async function onBoard(agent: Agent, work: (board: Board) => CallResult): Promise<CallResult> {
  const { prefix, flow } = await scopeOf(agent.job);
  const capacity = flow.blackboard_capacity ?? USUAL_BOARD;
  return agent.job.bench.log.exclusive<BlackboardEntry, CallResult>(`board:${prefix}`, (cells) =>
    work({ cells, prefix, capacity }),
  );
}

interface Board {
  cells: Cells<BlackboardEntry>;
  prefix: string;
  capacity: number;
}

const publish: EngineTool = {
  name: 'bb_publish',
  description: 'Put a value on the blackboard that all agents of this flow share.',
  parameters: parameters(
    { key: textParameter('A short name', 500), value: { description: 'The text to share' } },
    'key',
    'value',
  ),
  effect: 'engine',
  resource: 'board',
  act: (args, agent, record) =>
    onBoard(agent, ({ cells, prefix, capacity }) => {
      const { job } = agent;
      const key = args.key as string;
      const value = typeof args.value === 'string' ? args.value : JSON.stringify(args.value);
      const old = cells.get(key);
      if (value.length > LONGEST_VALUE) return record(mistake(`A value may have at most ${LONGEST_VALUE} characters.`));
      if (!old && cells.entries().length >= capacity)
        return record(refused(`the blackboard is full (blackboard_capacity is ${capacity}).`));
      const entry: BlackboardEntry = {
        value,
        // The version and the authors still tell of the earlier writers.
        label: join(carriedBy(job.label, job.task), old?.label ?? PUBLIC),
        version: (old?.version ?? 0) + 1,
        authors: [...(old?.authors ?? []), job.task].slice(-LONGEST_CHAIN),
      };
      cells.set(key, entry);
      job.emit({ type: 'blackboard', key: prefix + key, entry });
      job.audit({ action: 'bb_publish', decision: 'allowed', target: key });
      return record({ text: `Published "${key}"${agent.refusal(entry.label) ? '' : `, version ${entry.version}`}.` });
    }),
};

const read: EngineTool = {
  name: 'bb_read',
  description: 'Read a value from the shared blackboard.',
  parameters: parameters({ key: textParameter('The name of the value', 500) }, 'key'),
  effect: 'engine',
  resource: 'board',
  act: (args, agent, record) =>
    onBoard(agent, ({ cells }) => {
      const key = args.key as string;
      const entry = cells.get(key);
      if (!entry) return record(mistake(`The blackboard has no key "${key}".`));
      const refusal = withheld(agent, entry.label);
      if (refusal) return record(refusal);
      agent.job.audit({ action: 'bb_read', decision: 'allowed', target: key }, entry.label);
      return record({
        text: `${key} (version ${entry.version}, by ${entry.authors.join(' > ')}):\n${entry.value}`,
        label: entry.label,
      });
    }),
};

const keys: EngineTool = {
  name: 'bb_keys',
  description: 'List the keys on the shared blackboard.',
  parameters: parameters({}),
  effect: 'engine',
  resource: 'board',
  act: (_args, agent, record) =>
    onBoard(agent, ({ cells }) => {
      const { shown, label, note } = readable(agent, 'bb_keys', cells.entries());
      const lines = shown.map(([key, { version, authors }]) => `${key} (version ${version}, by ${authors.at(-1)})`);
      return record({ text: (lines.join('\n') || 'The blackboard is empty.') + note, label });
    }),
};

/** navra's other names. Its prompts pass them a `team_id`, which means nothing here. */
const alias = (name: string, tool: EngineTool): EngineTool => ({
  ...tool,
  name,
  parameters: { ...tool.parameters, additionalProperties: true },
});

export const BLACKBOARD_TOOLS = [
  publish,
  read,
  keys,
  alias('team_bb_publish', publish),
  alias('team_bb_read', read),
  alias('team_bb_notifications', keys),
];
