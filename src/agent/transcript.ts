import type { JobRecord } from '../journal/events.ts';
import type { Step } from '../journal/types.ts';
import type { ModelStep } from './agent.ts';
import { renderSections } from './thread.ts';
import type { ToolStep } from './tool-calls.ts';

export interface TranscriptEntry {
  job: string;
  /** The place in the job, such as `a2.t3.c0`: attempt 2, turn 3, first call. */
  step: string;
  role: 'system' | 'user' | 'assistant' | 'tool';
  /** For a model's reply: `agent`, `judge`, `verifier` and so on. For a tool's result: the tool. */
  by?: string;
  text: string;
  arguments?: Record<string, unknown>;
  failed?: boolean;
}

/** What was said in a task's jobs, from their recorded steps and the run's records. */
export function transcriptOf(steps: Step[], records: ReadonlyMap<string, JobRecord>): TranscriptEntry[] {
  return steps.flatMap(({ job, key, result }): TranscriptEntry[] => {
    const step = result as ModelStep | ToolStep | null;
    const place = { job, step: key };
    const outputOf = (ref = job): string => records.get(ref)?.output ?? '';
    if (step?.type === 'tool') {
      return [
        {
          ...place,
          role: 'tool',
          by: step.name,
          arguments: step.arguments,
          text: step.result.text,
          failed: !!step.result.error,
        },
      ];
    }
    if (step?.type !== 'model') return [];
    const sent = step.sent.map(({ role, sections }) => ({
      ...place,
      role,
      text: renderSections(sections.map(({ title, text, ref }) => ({ title, text: text ?? outputOf(ref) }))),
    }));
    const text = step.error ?? step.reply?.text ?? outputOf();
    return [...sent, { ...place, role: 'assistant', by: step.role, text, failed: !step.reply || !!step.reply.defect }];
  });
}
