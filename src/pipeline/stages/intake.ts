import * as z from 'zod';
import type { JobResult } from '../../agent/job.ts';
import { excerpt } from '../../base/text.ts';
import { matchPattern } from '../patterns.ts';
import { consult, dataOf, done, requestOf, type StageJob, sentence } from './stage.ts';

export const AGENT_BUILDER = 'Agent Builder';

const TOOLS = {
  [AGENT_BUILDER]: 'repeatable work, or work with steps, branches or loops. Choose it when in doubt',
  'In A Box': 'a standard document that a ready-made package produces',
  Workbook: 'one person studying a set of documents',
  Dataset: 'looking things up in a store of documents',
  Persona: 'a chat with a fixed role or tone',
  'Persona + Dataset': 'a fixed role that answers from a store of documents',
  'Standard Chat': 'a single question, asked once',
};

const NAVIGATOR = `Pick the Ask Sage tool for a request.
${Object.entries(TOOLS)
  .map(([tool, use]) => `- ${tool}: ${use}.`)
  .join('\n')}
Reply with JSON alone: {"tool": its exact name, "reasoning": one sentence}.`;

const recommendation = z.object({ tool: z.enum(Object.keys(TOOLS)), reasoning: sentence });

export async function navigate(job: StageJob): Promise<JobResult> {
  const ask = [{ title: 'Request', text: requestOf(job) }];
  const choice = (await consult(job, { system: NAVIGATOR, context: ask, ask: [], schema: recommendation })) ?? {
    tool: AGENT_BUILDER,
    reasoning: 'The model gave no readable recommendation, so the default stands.',
  };
  return done('navigate', choice, `${choice.tool}: ${choice.reasoning}`, { proceeds: choice.tool === AGENT_BUILDER });
}

const NORMALIZER = `Restate a request as a task contract; do not carry it out. Reply with JSON alone:
{"objective": one sentence, "constraints": limits that it states, "requirements": things that it says the result must have, "assumptions": what you had to guess}
Each list holds at most 6 short sentences. Leave a list empty unless the request fills it.`;

const EXAMPLE = [
  { role: 'user' as const, text: '## Request\nneed smth that tidies up recipes, metric only pls' },
  {
    role: 'assistant' as const,
    text: '{"objective":"Tidy up recipes.","constraints":["Metric units only."],"requirements":[],"assumptions":[]}',
  },
];

const list = z.array(sentence).max(6);
const contract = z.object({ objective: sentence.min(1), constraints: list, requirements: list, assumptions: list });

const DELIVERABLES = { synthesize: 'sitrep', generate: 'workflow', flow: 'flow' };

export async function normalize(job: StageJob): Promise<JobResult> {
  const request = requestOf(job);
  const context = [{ title: 'Request', text: request }];
  const terms = (await consult(job, { system: NORMALIZER, history: EXAMPLE, context, ask: [], schema: contract })) ?? {
    objective: excerpt(request, 250),
    constraints: [],
    requirements: [],
    assumptions: ['The model could not restate the request, so it was taken as written.'],
  };
  const deliverable_type = DELIVERABLES[dataOf(job).mode];
  return done(
    'normalize',
    { ...terms, deliverable_type, ...matchPattern(`${request} ${terms.objective}`) },
    terms.objective,
  );
}
