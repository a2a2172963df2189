import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { WeirError } from '../base/errors.ts';
import { deeperThan } from '../base/json.ts';
import { onFirstUse } from './on-first-use.ts';
import type { WorkflowProblem } from './types.ts';

export const WORKFLOW_LIMITS = { nodes: 5000, edges: 20_000, depth: 64, loopItems: 1000, valueLength: 20_000_000 };

const documentSchema = onFirstUse(() =>
  z.object({
    nodes: z
      .array(
        z.object({
          id: z.string().min(1),
          type: z.string(),
          slug: z.string().nullish(),
          key: z.string().nullish(),
          label: z.string().nullish(),
          position: z.object({ x: z.number(), y: z.number() }).optional(),
          config: z.record(z.string(), z.unknown()).optional(),
        }),
      )
      .min(1)
      .max(WORKFLOW_LIMITS.nodes),
    edges: z
      .array(
        z.object({
          id: z.string().optional(),
          source: z.string(),
          target: z.string(),
          sourceHandle: z.string().nullish(),
          targetHandle: z.string().nullish(),
        }),
      )
      .max(WORKFLOW_LIMITS.edges),
    agent_config: z
      .object({
        input_variables: z.array(z.object({ name: z.string().min(1), type: z.string().optional() })).optional(),
      })
      .optional(),
    metadata: z.object({ name: z.string().optional() }).optional(),
  }),
);

/** Says "is missing" where zod would speak of `undefined`. */
export const plainWords: z.core.ParseContext<z.core.$ZodIssue> = {
  error: (issue) => (issue.input === undefined ? 'is missing' : undefined),
};

/** What keeps a value from being a workflow at all. With none, it may be treated as a `Workflow`. */
export function documentProblems(value: unknown): WorkflowProblem[] {
  if (deeperThan(value, WORKFLOW_LIMITS.depth)) {
    return [
      { severity: 'error', path: [], message: `The workflow nests deeper than ${WORKFLOW_LIMITS.depth} levels.` },
    ];
  }
  return (documentSchema().safeParse(value, plainWords).error?.issues ?? []).map(({ path, message }) => ({
    severity: 'error',
    path: path as WorkflowProblem['path'],
    message: `${toDotPath(path) || 'The workflow'}: ${message}.`,
  }));
}

/** Throws when there is an error among the problems. */
export function refuse(problems: WorkflowProblem[], heading: string): void {
  const errors = problems.filter(({ severity }) => severity === 'error');
  if (errors.length === 0) return;
  const lines = errors.slice(0, 50).map(({ message }) => `  ${message}`);
  if (errors.length > lines.length) lines.push(`  and ${errors.length - lines.length} more.`);
  throw new WeirError('input', `${heading}:\n${lines.join('\n')}`);
}
