import { nearest } from '../base/text.ts';
import type { AgentSettings, FlowDefinition, HandoffNode } from '../flow/types.ts';
import type { BlackboardEntry } from '../journal/events.ts';
import type { Cells } from '../journal/types.ts';
import type { ModelChoice } from '../models/types.ts';
import { parameters } from '../tools/page.ts';
import { agentDestination, type Destination, gate, modelDestination } from '../trust/gate.ts';
import { carriedBy, join, type Label, PUBLIC } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import type { JobContext } from './job.ts';
import { viewOf } from './run-state.ts';
import { personasOf, type Scope, scopeOf, tasksOf } from './scope.ts';
import type { CallResult } from './tool-calls.ts';
import type { EngineTool } from './toolset.ts';

interface Letter {
  from: string;
  text: string;
  label: Label;
  posted: Occasion;
  /** A letter stays after it is taken, since the attempt that took it may fail. */
  taken?: Occasion;
}

interface Occasion {
  job: string;
  attempt?: number;
}

const occasionOf = ({ job, partial }: JobContext): Occasion => ({ job: job.key, attempt: partial.attempts });

/** Whether this was an attempt of the same work that came to nothing. */
function wasEarlierTry({ job, attempt }: Occasion, now: JobContext): boolean {
  return job === now.job.retries || (job === now.job.key && attempt !== now.partial.attempts);
}

const USUAL_BOARD = 256;
const LONGEST_VALUE = 100_000;
const LONGEST_CHAIN = 64;
const text = (description: string, maxLength = LONGEST_VALUE) => ({ type: 'string', description, maxLength });
const mistake = (message: string): CallResult => ({ text: message, error: 'mistake' });
const refused = (reason: string): CallResult => ({ text: `Refused: ${reason}`, error: 'refused' });

export const nodeModel = (node: HandoffNode): ModelChoice => ({
  name: node.model_name,
  url: node.model_url,
  apiKey: node.api_key,
  contextWindow: node.context_window,
});

/** Another agent of the flow, as the gate sees it. Undefined for an id that is not written in the flow. */
export async function destinationOf(
  { bench }: JobContext,
  flow: FlowDefinition,
  id: string,
): Promise<Destination | undefined> {
  const node = flow.kind === 'handoff' ? flow.nodes.find((candidate) => candidate.id === id) : undefined;
  const task = flow.kind === 'dag' ? tasksOf(bench, flow).get(id) : undefined;
  const settings: AgentSettings | undefined = node ?? task;
  if (!settings) return undefined;
  const choice = node
    ? nodeModel(node)
    : { name: task?.model ?? personasOf(bench, flow).get(task?.specialist ?? '')?.model };
  const model = await bench.models.resolve(choice);
  return agentDestination(id, settings.clearance, modelDestination(model.name, model.clearance));
}

const post: EngineTool = {
  name: 'mesh_post',
  description: 'Send a message to another agent of this flow.',
  parameters: parameters(
    { target: text('The id of the agent', 500), message: text('The message') },
    'target',
    'message',
  ),
  effect: 'engine',
  resource: 'mail',
  async act(args, { job }, record) {
    const { target, message } = args as { target: string; message: string };
    const scope = await scopeOf(job);
    const to =
      (await destinationOf(job, scope.flow, target)) ??
      ((await viewOf(job.bench)).tasks.has(scope.prefix + target) ? agentDestination(target, undefined) : undefined);
    if (!to) return record(mistake(`There is no agent "${target}". ${agentsIn(scope, target)}`));
    const decision = gate(job.label, to);
    if (decision.verdict !== 'allow') return record(refused(decision.reason));
    const capacity = scope.flow.mailbox_capacity ?? 0;
    return job.bench.log.exclusive<Letter, CallResult>(`mail:${scope.prefix}${target}`, (cells) => {
      const letters = cells.entries();
      const again = letters.some(([, letter]) => letter.text === message && wasEarlierTry(letter.posted, job));
      if (again) return record({ text: `An earlier attempt delivered this to ${target} already.`, cached: true });
      if (letters.filter(([, letter]) => !letter.taken).length >= capacity)
        return record(refused(`the mailbox of "${target}" is full (mailbox_capacity is ${capacity}).`));
      const label = carriedBy(job.label, job.task);
      cells.set(String(letters.length), { from: job.task, text: message, label, posted: occasionOf(job) });
      job.audit({ action: 'mesh_post', decision: 'allowed', target });
      return record({ text: `Delivered to ${target}.` });
    });
  },
};

function agentsIn({ flow }: Scope, wanted: string): string {
  const ids = (flow.kind === 'dag' ? flow.tasks : flow.kind === 'handoff' ? flow.nodes : []).map(({ id }) => id);
  const guess = nearest(wanted, ids);
  return guess ? `Did you mean "${guess}"?` : `The agents are: ${ids.slice(0, 50).join(', ')}.`;
}

const receive: EngineTool = {
  name: 'mesh_recv',
  description: 'Take the messages that other agents have sent to you.',
  parameters: parameters({}),
  effect: 'engine',
  resource: 'mail',
  act: (_args, agent, record) =>
    agent.job.bench.log.exclusive<Letter, CallResult>(`mail:${agent.job.task}`, (cells) => {
      const letters = cells
        .entries()
        .filter(([, { taken }]) => !taken || wasEarlierTry(taken, agent.job))
        .sort(([a], [b]) => Number(a) - Number(b));
      const { shown, label, note } = readable(agent, 'mesh_recv', letters);
      for (const [cell, letter] of shown) cells.set(cell, { ...letter, taken: occasionOf(agent.job) });
      const texts = shown.map(([, letter]) => `From ${letter.from}:\n${letter.text}`);
      return record({ text: (texts.join('\n\n') || 'No messages.') + note, label });
    }),
};

/** The entries that an agent may read, their joint label, and a note on the others, which are audited. */
export function readable<Entry extends { label: Label }>(agent: Agent, action: string, entries: [string, Entry][]) {
  const shown = entries.filter(([, { label }]) => !agent.refusal(label));
  const hidden = entries.length - shown.length;
  const withheld = entries.find(([, { label }]) => agent.refusal(label))?.[1].label;
  if (withheld) agent.job.audit({ action, decision: 'refused', reason: agent.refusal(withheld) }, withheld);
  return {
    shown,
    label: shown.reduce((all, [, { label }]) => join(all, label), PUBLIC),
    note: hidden > 0 ? `\n\nRefused: ${hidden} more are above your clearance.` : '',
  };
}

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
    { key: text('A short name', 500), value: { description: 'The text to share' } },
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
  parameters: parameters({ key: text('The name of the value', 500) }, 'key'),
  effect: 'engine',
  resource: 'board',
  act: (args, agent, record) =>
    onBoard(agent, ({ cells }) => {
      const key = args.key as string;
      const entry = cells.get(key);
      if (!entry) return record(mistake(`The blackboard has no key "${key}".`));
      const refusal = agent.refusal(entry.label);
      if (refusal) return record(refused(refusal));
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

export const MAIL_TOOLS = [post, receive];
export const BLACKBOARD_TOOLS = [
  publish,
  read,
  keys,
  alias('team_bb_publish', publish),
  alias('team_bb_read', read),
  alias('team_bb_notifications', keys),
];
