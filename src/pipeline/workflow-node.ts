import { Agent } from '../agent/agent.ts';
import { askJson } from '../agent/conversation.ts';
import type { JobContext, JobResult } from '../agent/job.ts';
import { AttemptFailure, withRetries } from '../agent/recovery.ts';
import { Thread } from '../agent/thread.ts';
import { categorized, type Evaluation, evaluateNode, needsModel } from '../builder/evaluate.ts';
import { lookupFor, mainOutput, type NodeValue, type ProgramNode } from '../builder/program.ts';
import { asText, fill, type Lookup, sourceValue } from '../builder/references.ts';
import type { ConfigOf } from '../builder/registry.ts';
import type { JobRecord } from '../journal/events.ts';
import type { ModelChoice } from '../models/types.ts';
import type { Label } from '../trust/label.ts';
import type { NodeJobInput } from './workflow-machine.ts';

/** What a workflow's run keeps for its jobs. */
export interface WorkflowData {
  nodes: ProgramNode[];
  inputs: { name: string; text: string; label: Label }[];
}

/** Does one step of a workflow. */
export async function workflowNodeJob(job: JobContext<NodeJobInput>): Promise<JobResult> {
  const { nodes, inputs } = job.bench.spec.data as WorkflowData;
  const { after, origins, gathers } = job.input;
  const node = nodes[job.input.node] as ProgramNode;
  const refs = new Set([...after, ...origins.flatMap((origin) => origin?.step ?? [])]);
  const values = new Map(await Promise.all([...refs].map(async (ref) => [ref, valueIn(await job.read(ref))] as const)));
  if (gathers) return resultOf({ value: { outputs: { results: gathers.map((ref) => mainOutput(values.get(ref))) } } });

  const read = inputs.filter(({ name }) => node.reads.some(({ input, fields }) => input && fields[0] === name));
  for (const { label } of read) job.absorb(label);
  const texts = Object.fromEntries(read.map(({ name, text }) => [name, text]));
  const lookup = lookupFor(node, origins, texts, (ref) => values.get(ref));
  if (node.type === 'llm') return { output: await complete(job, node.config, lookup) };
  if (node.type === 'decision_tree' && needsModel(node)) return resultOf(await classify(job, node.config, lookup));
  return resultOf(evaluateNode(node, lookup));
}

function resultOf({ value, facts }: Evaluation): JobResult {
  return { output: asText(mainOutput(value)), data: value, facts };
}

/** A reply is stored once, as its record's output. */
function valueIn({ data, output }: JobRecord): NodeValue {
  return (data as NodeValue | undefined) ?? { outputs: { response: output } };
}

/** The prompt goes exactly as its author wrote it: one that does not fit fails, and is never condensed. */
async function complete(job: JobContext, config: ConfigOf<'llm'>, lookup: Lookup): Promise<string> {
  const maxTokens = config.max_output_tokens ?? config.max_tokens ?? undefined;
  const agent = await agentFor(job, config.model, config.temperature ?? undefined, maxTokens);
  const files = (config.file_variables ?? []).map((name) => ({
    title: 'File',
    text: asText(sourceValue(name, lookup)),
  }));
  return withRetries(job, '', async ({ key }) => {
    const thread = new Thread();
    if (config.system_prompt) thread.say('system', [{ text: fill(config.system_prompt, lookup) }]);
    thread.say('user', [...files, { text: fill(config.prompt_template, lookup) }]);
    const { reply, error, overflow } = await agent.call(key, thread);
    if (overflow)
      throw new Error(`A prompt of about ${thread.tokens} tokens does not fit ${agent.model.name}: ${error}`);
    if (!reply) throw new AttemptFailure('error', error ?? 'The model failed.');
    if (reply.text.trim() === '') throw new AttemptFailure('empty', 'The reply was empty.');
    if (reply.defect === 'truncated') {
      if (!maxTokens) throw new Error(`The reply was cut off by the limits of ${agent.model.name}.`);
      const message = `The reply was cut off at the node's max_output_tokens (${maxTokens}).`;
      job.once(`${key}.cut`, { type: 'warning', task: job.task, message });
    }
    return reply.text;
  });
}

async function classify(job: JobContext, config: ConfigOf<'decision_tree'>, lookup: Lookup): Promise<Evaluation> {
  const names = config.categories.map(({ name }) => name);
  const listed = config.categories.map(({ name, description }) => `- ${name}${description ? `: ${description}` : ''}`);
  const system = [
    'Put the text in one category. Reply with JSON alone: {"category": its exact name, "confidence": 0 to 1}.',
    ...(config.instructions ? [config.instructions] : []),
    `Categories:\n${listed.join('\n')}`,
  ].join('\n\n');
  const schema = {
    type: 'object',
    properties: { category: { type: 'string', enum: names }, confidence: { type: 'number', minimum: 0 } },
    required: ['category', 'confidence'],
    additionalProperties: false,
  };
  const ask = [{ title: 'Text', text: asText(sourceValue(config.input, lookup)) }];
  const brief = { system: fill(system, lookup), ask, schema };
  const agent = await agentFor(job, config.model, 0);
  const { category, confidence } = await askJson<{ category: string; confidence: number }>(agent, '', brief);
  // Some models answer in percent whatever they are told.
  return categorized(config, names.indexOf(category), Math.min(1, confidence > 1 ? confidence / 100 : confidence));
}

async function agentFor(job: JobContext, name: string | null | undefined, temperature?: number, maxTokens?: number) {
  return Agent.create(job, { model: await modelFor(job, name), clearance: 'secret', temperature, maxTokens });
}

/** A workflow names Ask Sage's models. Elsewhere the default model stands in, unless the person has set that name up. */
async function modelFor({ bench: { models } }: JobContext, name: string | null | undefined): Promise<ModelChoice> {
  if (!name) return {};
  if (name.includes('/') || models.names().includes(name)) return { name };
  return (await models.resolve({})).provider === 'asksage' ? { name: `asksage/${name}` } : {};
}
