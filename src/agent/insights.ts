import { messageOf } from '../base/errors.ts';
import { excerpt } from '../base/text.ts';
import { type Destination, gate } from '../trust/gate.ts';
import { carriedBy, type Label, labelFrom } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import type { JobContext } from './job.ts';
import type { Section } from './thread.ts';
import { cached } from './workbench.ts';

export interface Insight {
  title: string;
  content: string;
  tags: string[];
  /** From 0 to 1. */
  confidence: number;
  taskId: string;
  /** Keep it with the insight and give it back, so that the lesson reaches the agents that may read it. */
  label: Label;
}

export interface InsightHooks {
  store?(insight: Insight): unknown;
  /** The one lesson that best fits a mandate. Without a label it counts as sensitive and untrusted. */
  retrieve?(mandate: string): Lesson | Promise<Lesson>;
}

type Lesson = string | { content: string; label?: Label } | null | undefined;

const HOOK: Destination = {
  name: 'the store of insights',
  clearance: 'sensitive',
  remedy: 'keep secret data out of the task',
};

/** The caller's hooks, and the built-in store for a flow that turns it on. */
export async function hooksFor({ bench }: JobContext, builtIn: boolean | undefined): Promise<InsightHooks[]> {
  if (!builtIn) return bench.insights;
  const store = await cached(bench, hooksFor, async () => (await import('./insight-store.ts')).insightStore(bench));
  return [...bench.insights, store];
}

/** A lesson from an earlier task, if there is one that the agent may read. */
export async function recallLesson(agent: Agent, hooks: InsightHooks[], mandate: string): Promise<Section[]> {
  const { job } = agent;
  if (!hooks.some((hook) => hook.retrieve) || gate(job.label, HOOK).verdict !== 'allow') return [];
  const lesson = await job.step('lesson', '', async () => {
    for (const hook of hooks) {
      const found = await tolerating(job, () => hook.retrieve?.(mandate));
      if (!found) continue;
      const { content, label = labelFrom('insight', 'sensitive', 'untrusted') } =
        typeof found === 'string' ? { content: found } : found;
      const reason = agent.refusal(label);
      if (!reason) return { content, label };
      job.audit({ action: 'insight', decision: 'refused', reason }, label);
    }
    return null;
  });
  if (!lesson) return [];
  job.absorb(lesson.label);
  return [{ title: 'A lesson learned from an earlier task', text: lesson.content }];
}

export interface Experience {
  specialist: string;
  mandate: string;
  output?: string;
  error?: string;
  /** What went wrong in the attempts before the last. */
  setbacks: string[];
}

/** Tells the hooks how a task went. The insight states what happened; it costs no model call. */
export async function shareInsight(job: JobContext, hooks: InsightHooks[], experience: Experience): Promise<void> {
  if (!hooks.some((hook) => hook.store)) return;
  const { specialist, mandate, output = '', error, setbacks } = experience;
  await job.step('insight', '', async () => {
    const decision = gate(job.label, HOOK);
    if (decision.verdict !== 'allow') {
      job.audit({ action: 'insight', decision: 'refused', reason: decision.reason });
      return null;
    }
    const lines = [
      `Task: ${excerpt(mandate, 400)}`,
      ...[...new Set(setbacks)].map((setback) => `An attempt failed: ${excerpt(setback, 300)}`),
      error === undefined ? `It succeeded with: ${excerpt(output, 500)}` : `It failed: ${excerpt(error, 300)}`,
    ];
    const insight: Insight = {
      title: `${error === undefined ? 'Success' : 'Failure'}: ${excerpt(mandate, 80)}`,
      content: lines.join('\n'),
      tags: [error === undefined ? 'success' : 'failure', specialist],
      confidence: error === undefined ? (job.partial.score ?? 80) / 100 : 0.5,
      taskId: job.task,
      label: carriedBy(job.label, job.task),
    };
    await job.bench.log.committed();
    for (const hook of hooks) await tolerating(job, () => hook.store?.(insight));
    return null;
  });
}

/** A broken hook is worth a warning, not a task's result. */
async function tolerating<T>(job: JobContext, work: () => T): Promise<Awaited<T> | undefined> {
  try {
    return await work();
  } catch (error) {
    job.warn(`An insight hook failed: ${messageOf(error)}`);
    return undefined;
  }
}
