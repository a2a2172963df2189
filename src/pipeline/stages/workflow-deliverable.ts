import { checkWorkflow } from '../../builder/check.ts';
import { compileOutline } from '../../builder/compile.ts';
import { dryRun } from '../../builder/dry-run.ts';
import { type Outline, type OutlineStep, outlineSchema } from '../../builder/outline.ts';
import type { Workflow } from '../../builder/types.ts';
import { BUILDER_MODELS, PATTERNS, type PatternName } from '../patterns.ts';
import { type Deliverable, sourceSections } from './deliverable.ts';
import { type Contract, dataOf, type StageJob } from './stage.ts';

const GENERATOR = `You design a reusable workflow for a request; you do not carry the request out. Reply with JSON alone:
{"title": a few words, "input": "text", or "file" when the user uploads a document, "steps": [...]}
Steps run in order, and the last gives the answer. Each is shown the user's input and earlier results, so write no placeholders. A step is one of:
{"do":"ask","name","prompt"}: a model follows the prompt
{"do":"extract","name","fields":[...]}: gives those fields as JSON
{"do":"say","name","text"}: gives fixed text
{"do":"route","name","routes":[{"category","steps"}]}: takes one of several routes
{"do":"check","name","question","yes":[steps],"no":[steps]}
{"do":"for_each","name","item": what one item is,"steps"}: repeats for each item of the input
Routes and checks hold only ask, extract and say. Keep names to two or three words.`;

const ask = (name: string, prompt: string) => ({ do: 'ask' as const, name, prompt });

const EXAMPLES: Record<PatternName, [request: string, title: string, ...steps: OutlineStep[]]> = {
  simple_qa: ['Help gardeners with plant care', 'Plant care', ask('Advise', 'Answer the question about plant care.')],
  extract_format: [
    'Find the dish and cooking time in a recipe',
    'Recipe facts',
    { do: 'extract', name: 'Recipe facts', fields: ['dish', 'cooking_time'] },
  ],
  multi_step: [
    'Pick sights for a city, then plan a day',
    'Day planner',
    ask('Pick sights', 'List the best sights in this city.'),
    ask('Plan day', 'Plan one day around those sights.'),
  ],
  batch_processing: [
    'Suggest a wine for every dish on a menu',
    'Wine pairing',
    { do: 'for_each', name: 'Dishes', item: 'dish', steps: [ask('Pair wine', 'Suggest a wine for this dish.')] },
  ],
  conditional: [
    'If a recipe has nuts suggest a substitute, otherwise call it safe',
    'Nut check',
    {
      do: 'check',
      name: 'Has nuts',
      question: 'Does the recipe contain nuts?',
      yes: [ask('Substitute', 'Suggest a substitute for the nuts.')],
      no: [{ do: 'say', name: 'Safe', text: 'This recipe is nut free.' }],
    },
  ],
  classification: [
    'Send hotel guest messages to the right team',
    'Guest messages',
    {
      do: 'route',
      name: 'Team',
      routes: [
        { category: 'kitchen', steps: [ask('Kitchen reply', 'Reply to the guest as the kitchen.')] },
        { category: 'other', steps: [ask('Desk reply', 'Reply to the guest as the front desk.')] },
      ],
    },
  ],
  transform_chain: ['Put a recipe in metric', 'Metric recipe', ask('Convert', 'Rewrite the recipe in metric units.')],
};

const UNVERIFIED = [
  'Import into Ask Sage is unverified. Agent Builder is reported to use version 1, which "weir workflow export" writes.',
  'The config keys of nodes other than llm are partly Weir’s own names; compare them with a workflow exported from your instance.',
];

export function workflowDeliverable(job: StageJob, { objective, pattern }: Contract): Deliverable<Outline> {
  const alias = `builder-${PATTERNS[pattern].model}` as const;
  const model = job.bench.config.models[alias]?.model?.replace(/^asksage\//, '') ?? BUILDER_MODELS[alias];
  const [request, title, ...steps] = EXAMPLES[pattern];
  const hints = `RECOMMENDED PATTERN: ${pattern}, usually ${PATTERNS[pattern].hint}.\nMODEL RECOMMENDATION: ${model}`;
  return {
    noun: 'workflow',
    system: GENERATOR,
    history: [
      { role: 'user', text: `## Request\n${request}` },
      { role: 'assistant', text: JSON.stringify({ title, input: 'text', steps }) },
    ],
    context: sourceSections(job),
    hints: [{ text: hints }],
    schema: outlineSchema,
    build: (outline) => compileOutline(outline, { model, description: objective, pattern }),
    errorsIn: (artifact) => [...workflowErrors(artifact as Workflow), ...copiedFrom(steps, artifact as Workflow)],
    gaps: [...dataOf(job).skipped, ...UNVERIFIED],
  };
}

/** The checks, and then a walk of every branch. */
function workflowErrors(workflow: Workflow): string[] {
  const errors = checkWorkflow(workflow).flatMap(({ severity, message }) => (severity === 'error' ? message : []));
  if (errors.length > 0) return errors;
  const asks = workflow.nodes.some(({ type }) => type === 'llm' || type === 'decision_tree');
  return asks ? dryRun(workflow).faults : ['The workflow only gives fixed text. Use an "ask" step.'];
}

/** Small models hand back sentences of the example, and then score them well. */
function copiedFrom(example: OutlineStep[], { nodes }: Workflow): string[] {
  const written = JSON.stringify(nodes);
  return (JSON.stringify(example).match(/(?<=")[^"]{20,}[.?](?=")/g) ?? [])
    .filter((sentence) => written.includes(sentence))
    .map(() => 'A step is copied from the example. Write each step for this request.')
    .slice(0, 1);
}
