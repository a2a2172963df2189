import { digest } from '../base/text.ts';
import type { Basis, JobRecord } from '../journal/events.ts';
import type { Agent } from './agent.ts';
import type { JobResult } from './job.ts';
import type { Section } from './thread.ts';
import { workspaceOf } from './workspace.ts';

export interface Grounds {
  definition: unknown;
  inputs: Section[];
  /** Files that the engine put in the prompt. */
  supplied: Section[];
}

function digestOf(sections: Section[]): string {
  return sections.reduce((sum, { title, text }) => digest(`${sum}${title}\n${text}`), '');
}

/**
 * Notes what a job's result will rest on. In a rerun, gives the earlier result if it rested on the same; otherwise the
 * job's record will say why it ran.
 */
export function reusableResult(
  agent: Agent,
  { definition, inputs, supplied }: Grounds,
): Promise<JobResult | undefined> | undefined {
  const { job } = agent;
  const basis: Basis = {
    definition: digest(JSON.stringify(definition)),
    model: agent.model.name,
    inputs: digestOf(inputs),
  };
  if (supplied.length > 0) basis.supplied = digestOf(supplied);
  job.partial.basis = basis;
  const { rerunOf } = job.bench.spec;
  return rerunOf && earlierResult(agent, basis, rerunOf.from);
}

async function earlierResult(agent: Agent, basis: Basis, from?: string): Promise<JobResult | undefined> {
  const { job } = agent;
  const forced = from !== undefined && [job.task, job.task.replace(/[[/].*/s, '')].includes(from);
  const earlier = (await job.bench.earlierRecords()).get(job.task)?.filter((record) => record.basis) ?? [];
  const verdict = await job.step<number | string>('reuse', '', async () => {
    if (forced) return '--from names it';
    let reason = 'it is new, or did not run before';
    for (const [index, record] of [...earlier.entries()].reverse()) {
      const changed = await whatChanged(agent, basis, record);
      if (!changed) return index;
      if (index === earlier.length - 1) reason = changed;
    }
    return reason;
  });
  const record = typeof verdict === 'number' ? earlier[verdict] : undefined;
  if (!record) {
    job.partial.rerun = { reused: false, reason: String(verdict) };
    return undefined;
  }
  const { outcome, label, taint, ...kept } = record;
  job.absorb(taint ?? label);
  return { ...kept, facts: outcome.facts, rerun: { reused: true, reason: 'nothing that it rests on has changed' } };
}

async function whatChanged(
  agent: Agent,
  now: Basis,
  { outcome, basis, label, taint }: JobRecord,
): Promise<string | undefined> {
  const then = basis as Basis;
  if (outcome.status !== 'completed') return 'it did not complete before';
  if (then.definition !== now.definition) return 'its definition changed';
  if (then.model !== now.model) return `its model changed from ${then.model} to ${now.model}`;
  if (then.inputs !== now.inputs) return 'its inputs changed';
  if (then.supplied !== now.supplied) return 'the files that it is given changed';
  if (then.unchecked) return `it called ${then.unchecked}, whose result cannot be checked`;
  if (agent.refusal(taint ?? label) || agent.refusal(agent.job.label))
    return 'its clearance no longer covers what it read';
  for (const { tool, args, digest: before, maxChars = 1000 } of then.reads ?? []) {
    const { tools } = await workspaceOf(agent.job.bench);
    const context = { signal: agent.signal, maxChars, refusal: agent.refusal.bind(agent), callKey: '' };
    const result = await tools
      .find(({ name }) => name === tool)
      ?.call(args, context)
      .catch(() => undefined);
    if (!result || digest(result.text) !== before)
      return `what it read with ${tool} changed (${String(args.path ?? args.pattern ?? '.')})`;
  }
  return undefined;
}
