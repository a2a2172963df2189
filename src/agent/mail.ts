import { nearest } from '../base/text.ts';
import { parameters } from '../tools/page.ts';
import { agentDestination, gate } from '../trust/gate.ts';
import { carriedBy, type Label } from '../trust/label.ts';
import type { JobContext } from './job.ts';
import { destinationOf, mistake, refused, textParameter } from './mesh.ts';
import { viewOf } from './run-state.ts';
import { type Scope, scopeOf, tasksOf } from './scope.ts';
import type { CallResult } from './tool-calls.ts';
import type { EngineTool } from './toolset.ts';
import { readable } from './withholding.ts';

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

const post: EngineTool = {
  name: 'mesh_post',
  description: 'Send a message to another agent of this flow.',
  parameters: parameters(
    { target: textParameter('The id of the agent', 500), message: textParameter('The message') },
    'target',
    'message',
  ),
  effect: 'engine',
  resource: 'mail',
  async act(args, { job }, record) {
    const { target, message } = args as { target: string; message: string };
    const scope = await scopeOf(job);
    const unread = whyUnread(job, scope, target);
    if (unread) return record(mistake(`Not delivered: ${unread}`));
    const receiver = (await viewOf(job.bench)).tasks.get(scope.prefix + target);
    const to = (await destinationOf(job, scope.flow, target)) ?? (receiver && agentDestination(target, undefined));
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
      // The letter is kept all the same, since a loop or a resume may run the task again.
      const ended = scope.flow.kind === 'dag' && receiver?.endedAt !== undefined;
      const late = `"${target}" has already ended, so it will not read this unless it is run again.`;
      return record({ text: ended ? late : `Delivered to ${target}.` });
    });
  },
};

/** Some tasks only stand for others, and have no agent to take their mail. */
function whyUnread({ bench }: JobContext, { flow }: Scope, id: string): string | undefined {
  const task = flow.kind === 'dag' ? tasksOf(bench, flow).get(id) : undefined;
  if (task?.flow) return `"${id}" runs a flow of its own, which mail does not reach.`;
  if (task?.for_each === undefined) return undefined;
  return `"${id}" has an agent for each of its items. Once they have begun, post to one, such as "${id}[0]".`;
}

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

export const MAIL_TOOLS = [post, receive];
