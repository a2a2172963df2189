import { stringify } from 'yaml';
import * as z from 'zod';
import { slugify } from '../../builder/names.ts';
import { checkFlow } from '../../flow/load.ts';
import { type Deliverable, sourceSections } from './deliverable.ts';
import { type Contract, dataOf, type StageJob } from './stage.ts';

const planSchema = (specialists: string[]) =>
  z.object({
    name: z.string().min(1).max(60),
    tasks: z
      .array(
        z.object({
          id: z.string().min(1).max(40),
          specialist: z.enum(specialists),
          mandate: z.string().min(1),
          depends_on: z.array(z.string().max(40)).max(12),
        }),
      )
      .min(1)
      .max(12),
  });

type Plan = z.output<ReturnType<typeof planSchema>>;

const EXAMPLE: Plan = {
  name: 'menu-review',
  tasks: [
    { id: 'costs', specialist: 'financial_analyst', mandate: 'Estimate what each dish costs.', depends_on: [] },
    { id: 'wording', specialist: 'reviewer', mandate: 'Find unclear wording in the menu.', depends_on: [] },
    { id: 'report', specialist: 'synthesizer', mandate: 'Write one report.', depends_on: ['costs', 'wording'] },
  ],
};

export function flowDeliverable(job: StageJob, { objective }: Contract): Deliverable<Plan> {
  const { config } = job.bench;
  const specialists = Object.keys(config.personas);
  return {
    noun: 'flow of agent tasks',
    system: `You design a flow of agent tasks for a request; you do not carry the request out. Reply with JSON alone:
{"name", "tasks": [{"id", "specialist", "mandate": what the agent must do, "depends_on": ids of the tasks whose results it needs}]}
Tasks that do not depend on each other run side by side, and the last gives the result. Agents see the user's input and can read files, but change nothing. Write no placeholders.
Specialists: ${specialists.join(', ')}.`,
    history: [
      { role: 'user', text: '## Request\nReview a restaurant menu for cost and clarity' },
      { role: 'assistant', text: JSON.stringify(EXAMPLE) },
    ],
    context: sourceSections(job),
    schema: planSchema(specialists),
    build: (plan) => flowOf(plan, objective),
    errorsIn: (flow) => checkFlow(stringify(flow), {}, { catalogue: config }).problems.map(({ message }) => message),
    gaps: [
      ...dataOf(job).skipped,
      'The flow grants nothing: its agents only read. Add "operations" to a task yourself if it must write or build.',
    ],
  };
}

/** Only these four fields of a task are copied, so a model cannot grant an operation, tool, server or clearance. */
function flowOf({ name, tasks: stated }: Plan, description: string) {
  const idOf = (text: string) => slugify(text) || text;
  const needed = new Set(stated.flatMap(({ depends_on }) => depends_on.map(idOf)));
  const ends = stated.map(({ id }) => idOf(id)).filter((id) => !needed.has(id));
  const tasks = stated.map(({ id, specialist, mandate, depends_on }) => {
    // The flow's output is one task's, so that task is given every result that no other uses.
    const needs = new Set([...depends_on.map(idOf), ...(idOf(id) === ends.at(-1) ? ends.slice(0, -1) : [])]);
    return { id: idOf(id), specialist, mandate, ...(needs.size > 0 && { depends_on: [...needs] }) };
  });
  return { kind: 'dag', name: slugify(name).replaceAll('_', '-') || 'flow', description, tasks };
}
