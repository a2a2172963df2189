import * as z from 'zod';
import type { JobResult } from '../../agent/job.ts';
import type { Section } from '../../agent/thread.ts';
import { passes } from '../envelope.ts';
import type { Deliverable } from './deliverable.ts';
import { flowDeliverable } from './flow-deliverable.ts';
import { sitrepDeliverable } from './sitrep-deliverable.ts';
import {
  consult,
  type Draft,
  dataOf,
  done,
  listSection,
  readStage,
  requestOf,
  type StageJob,
  sentence,
} from './stage.ts';
import { workflowDeliverable } from './workflow-deliverable.ts';

const DELIVERABLES = { synthesize: sitrepDeliverable, generate: workflowDeliverable, flow: flowDeliverable };

async function assignment(job: StageJob): Promise<{ deliverable: Deliverable<unknown>; request: Section[] }> {
  const contract = await readStage(job, 'normalize');
  const terms = listSection('It must respect', [...contract.constraints, ...contract.requirements]);
  return {
    deliverable: await DELIVERABLES[dataOf(job).mode](job, contract),
    request: [{ title: 'Request', text: requestOf(job) }, ...terms],
  };
}

const shown = (title: string, { statement }: Draft): Section[] =>
  statement === undefined ? [] : [{ title, text: JSON.stringify(statement) }];

/** Synthesize or Generate: writes one version, from the critique of the one before if there is one. */
export async function draft(job: StageJob): Promise<JobResult> {
  const { deliverable, request } = await assignment(job);
  const { system, history, context, hints = [], schema, build, errorsIn, fallback, gaps, empty } = deliverable;
  const revision = job.input.critique ? await revisionNotes(job) : [];
  const statement = empty
    ? undefined
    : await consult(job, {
        system,
        history,
        context: [...context, ...request],
        ask: [...hints, ...revision],
        schema,
        // At zero, a second version tends to repeat the first.
        temperature: revision.length > 0 ? 0.4 : 0,
        maxTokens: 8192,
        faultsOf: (value) => errorsIn(build(value)),
      });
  const artifact = statement === undefined ? fallback : build(statement);
  const output = statement === undefined ? 'Nothing was written.' : JSON.stringify(statement, null, 2);
  return done('draft', { artifact, statement, gaps }, output);
}

async function revisionNotes(job: StageJob): Promise<Section[]> {
  const { issues } = await readStage(job, 'critique');
  return [
    ...shown('Your previous version', await readStage(job, 'draft')),
    ...listSection(
      'Put these right',
      issues.map(({ issue, fix }) => `${issue} ${fix}`),
    ),
    { text: 'Write a better version, in full.' },
  ];
}

const score = z.int().min(1).max(5);
const scorecard = z.object({
  finding: sentence,
  correctness: score,
  completeness: score,
  efficiency: score,
  reusability: score,
  estimated_human_edit_minutes: z.int().min(0).max(600),
});

const evaluator = (noun: string) => `You judge a ${noun} against its request. Its format has been checked already.
Score from 1 (useless) through 3 (needs real work) to 5 (nothing to change):
- correctness: it does what was asked, and states nothing unsupported
- completeness: nothing asked for is missing
- efficiency: nothing in it is wasted
- reusability: it would serve again
Reply with JSON alone: {"finding": one sentence, "correctness", "completeness", "efficiency", "reusability", "estimated_human_edit_minutes": what a person needs to make it fit for use, at about 5 for each step or sentence to change}.`;

/** What stands where no model gave a score. It can never pass. */
export const UNSCORED = {
  correctness: 1,
  completeness: 1,
  efficiency: 1,
  reusability: 1,
  estimated_human_edit_minutes: 60,
};

export async function evaluate(job: StageJob): Promise<JobResult> {
  const { deliverable, request } = await assignment(job);
  const { noun, context, errorsIn, empty, incomplete } = deliverable;
  const version = await readStage(job, 'draft');
  const errors = version.artifact ? errorsIn(version.artifact) : [`The model wrote no readable ${noun}.`];
  const written = version.statement !== undefined;
  const question = { system: evaluator(noun), context: [...context, ...request], ask: shown(`The ${noun}`, version) };
  const card = written ? await consult(job, { ...question, schema: scorecard }) : undefined;
  const { correctness, completeness, efficiency, reusability, estimated_human_edit_minutes } = card ?? UNSCORED;
  const ceiling = incomplete ? 3 : 5;
  const scores = {
    correctness: Math.min(correctness, ceiling),
    completeness: Math.min(completeness, ceiling),
    format_validity: errors.length === 0 ? 5 : Math.max(1, (written ? 4 : 0) - errors.length),
    efficiency,
    reusability,
  };
  const assessment = { scores, editMinutes: estimated_human_edit_minutes };
  const gaps = written && !card ? ['The model gave no readable scores, so this version counts as unscored.'] : [];
  const output = [passes(assessment) ? 'PASS' : 'FAIL', card?.finding, ...errors].filter(Boolean).join('\n');
  const data = { ...assessment, draft: job.input.draft as string, errors, gaps, finding: card?.finding };
  // Writing it again would bring neither events nor unread sections.
  return done('evaluate', data, output, { final: passes(assessment) || empty || incomplete });
}

const issuesSchema = z.object({
  issues: z
    .array(z.object({ issue: sentence, fix: sentence }))
    .min(1)
    .max(3),
});

export async function critique(job: StageJob): Promise<JobResult> {
  const { deliverable, request } = await assignment(job);
  const { noun, context } = deliverable;
  const { errors, finding } = await readStage(job, 'evaluate');
  const version = shown(`The ${noun}`, await readStage(job, 'draft'));
  const question = {
    system: `A ${noun} failed its review. Name its worst faults against the request, at most 3.\nReply with JSON alone: {"issues": [{"issue": one sentence, "fix": one sentence}]}.`,
    context: [...context, ...request],
    ask: [...version, ...listSection('The review found', [...errors, ...(finding ? [finding] : [])])],
    schema: issuesSchema,
  };
  const found = version.length > 0 ? await consult(job, question) : undefined;
  const issues = [...errors.map((issue) => ({ issue, fix: '' })), ...(found?.issues ?? [])];
  return done(
    'critique',
    { issues },
    issues.map(({ issue, fix }) => `${issue} ${fix}`).join('\n') || 'No issues named.',
  );
}
