import * as z from 'zod/mini';
import * as field from '../config/fields.ts';
import { noted, optional, required } from '../config/fields.ts';
import { OPERATIONS } from '../trust/capabilities.ts';

/*
 * Flow files as people write them. Each kind's schema is built on demand, since building counts toward start-up.
 */

export const KINDS = ['dag', 'handoff', 'iterative'] as const;

/** The engine joins ids with the excluded characters to name loop items and the tasks of sub-flows. */
const id = noted(
  z.string().check(
    z.regex(/^(?!__proto__$|\s)[^#/[\]]{1,200}(?<!\s)$/),
    z.refine((text) => !/\p{Cc}/u.test(text)),
  ),
  { expects: 'a name of up to 200 characters without #, /, [ or ]' },
);
const template = noted(z.string().check(z.regex(/\S/)), { expects: 'text that is not blank', verbatim: true });
const scalar = noted(z.union([z.string(), z.number(), z.boolean()]), {
  expects: 'text, a number, true or false',
  verbatim: true,
});

export const parametersSchema = z.record(
  z.string(),
  z.strictObject({
    type: optional(
      field.oneOf(['string', 'integer', 'number', 'boolean']),
      'By default that of "default", else string.',
    ),
    description: optional(field.text, 'What it is for.'),
    default: optional(scalar, 'Makes the parameter optional.'),
    label: optional(field.level, 'How confidential its value is. Public by default.'),
  }),
);

const envelope = () => ({
  kind: optional(field.oneOf(KINDS), 'By default, what the other keys show.'),
  name: optional(field.name, 'By default, the name of the file.'),
  description: optional(field.text, 'What the flow does.'),
  parameters: optional(parametersSchema, 'Values given with --param, and used as {{ name }}.'),
  personas: optional(field.personas, 'Personas of this flow alone.'),
  insights: optional(field.flag, 'Keep a lesson from each task, and offer the best one to later tasks.'),
  keep_transcripts: optional(field.flag, 'Keep prompts and tool results after the run succeeds.'),
});

const teamwork = () => ({
  max_hops: optional(field.wholeNumber(0), 'The longest chain of transitions from agent to agent.'),
  mailbox_capacity: optional(field.count, 'Gives each agent a mailbox that holds this many messages.'),
  blackboard_capacity: optional(field.count, 'Gives the flow a blackboard that holds this many entries.'),
});

const agentSettings = () => ({
  tools: optional(field.names, 'The exact list of tools. [] means none.'),
  operations: optional(z.array(field.oneOf(OPERATIONS)), 'What the agent may do in the workspace.'),
  mcp_servers: optional(field.names, 'Servers from the config whose tools the agent gets.'),
  temperature: optional(field.temperature, 'The sampling temperature.'),
  max_iterations: optional(field.count, 'Model turns an attempt or hop.'),
  max_tokens: optional(field.count, 'Output tokens a model call.'),
  clearance: optional(field.level, 'The most confidential data that the agent may see. Sensitive by default.'),
});

export function dagSchema() {
  const backEdge = z.strictObject({
    target: required(field.name, 'The task to run again: this one, or one that it depends on.'),
    condition: optional(template, 'always, criteria_missing, score_below:N or output_contains:TEXT.'),
    max_iterations: optional(field.wholeNumber(0), 'How often the edge may fire. 3 by default.'),
  });
  const verification = z.strictObject({
    agents: optional(field.wholeNumber(1, 100), 'How many verifiers. 2 by default.'),
    threshold: optional(field.oneOf(['any', 'majority', 'unanimous']), 'How many must approve. Majority by default.'),
    verifier_persona: optional(field.name, "By default, the task's."),
    verifier_model: optional(field.name, "By default, the task's."),
  });
  const list = noted(z.union([template, z.array(z.unknown())]), { expects: 'an expression or a list', verbatim: true });
  const task = z.strictObject({
    id: required(id, 'The name by which other tasks refer to this one.'),
    specialist: optional(field.name, 'The persona that does the task.'),
    mandate: optional(template, 'What to do.'),
    depends_on: optional(field.names, 'Tasks that must complete first. Their outputs are the context of this one.'),
    model: optional(field.name, 'Absent or "auto": the model of the persona, else the default.'),
    expected_output: optional(field.text, 'What the answer should look like.'),
    success_criteria: optional(field.names, 'Statements that a judge checks the output against.'),
    generates_tasks: optional(field.flag, 'Makes this a planner, whose output is more tasks.'),
    grants: optional(field.names, 'Operations, tools and MCP servers that the planned tasks may have.'),
    back_edges: optional(z.array(backEdge), 'Loops back to this task or an earlier one.'),
    verification: optional(verification, 'Independent agents check the output.'),
    approval_required: optional(field.flag, 'Wait for a person before starting.'),
    timeout: optional(field.duration, 'Seconds of work. Time in a queue does not count.'),
    on_dependency_failure: optional(field.oneOf(['skip', 'continue']), 'continue: run if any input completed.'),
    output_schema: optional(z.record(z.string(), z.unknown()), 'A JSON Schema that the output must satisfy.'),
    when: optional(template, 'A CEL expression. The task runs only if it is true.'),
    for_each: optional(list, 'A list, or a CEL expression that gives one. The task runs once an item.'),
    flow: optional(field.name, 'Another flow to run as this task: a path from this file, or a shipped name.'),
    with: optional(z.record(z.string(), scalar), 'The parameters of that flow.'),
    declassify: optional(field.oneOf(['public', 'sensitive']), 'Lowers an output of booleans and enums to this level.'),
    files: optional(field.names, 'Workspace files or folders whose text goes in the prompt.'),
    file_tree: optional(field.flag, 'Put the list of workspace files in the prompt.'),
    ...agentSettings(),
  });
  return z.strictObject({
    ...envelope(),
    ...teamwork(),
    tasks: required(z.array(task), 'The tasks, each with an id, a specialist and a mandate.'),
    coverage: optional(field.flag, 'End the output with how many files were really read.'),
  });
}

export function handoffSchema() {
  const node = z.strictObject({
    id: required(id, 'The name by which edges refer to this node.'),
    system_prompt: optional(noted(z.string(), { verbatim: true }), 'Who the agent is and what it handles.'),
    endpoint: optional(field.url, 'An MCP server whose tools the node gets.'),
    model_url: optional(field.url, 'An OpenAI-compatible server.'),
    model_name: optional(field.name, 'Absent or "auto": the default model.'),
    api_key: optional(field.secret, 'The key for model_url, or ${VAR}.'),
    context_window: optional(field.count, 'Tokens that the model can take.'),
    ...agentSettings(),
  });
  const edge = z.strictObject({
    from: required(field.name, 'The node that may hand off.'),
    to: required(field.name, 'The node that takes over.'),
    description: optional(field.text, 'When to take this edge. The model chooses by it.'),
  });
  return z.strictObject({
    ...envelope(),
    ...teamwork(),
    entry: required(field.name, 'The node that gets the request first.'),
    nodes: required(z.array(node), 'The agents.'),
    edges: optional(z.array(edge), 'The handoffs that are allowed.'),
  });
}

export function iterativeSchema() {
  return z.strictObject({
    ...envelope(),
    mandate: optional(template, 'What to look for. By default the description, else the name.'),
    model: optional(field.name, 'Absent or "auto": the model of each persona, else the default.'),
    max_rounds: optional(field.count, 'The most rounds. Unless it is given, an exhaustive scan reads every file.'),
    min_delta: optional(field.wholeNumber(0), 'Stop when a round has fewer new findings than this. 2 by default.'),
    max_items_per_round: optional(field.count, 'Files a round. 10 by default.'),
    scout_specialist: optional(field.name, 'The persona that picks files. scout by default.'),
    map_specialist: optional(field.name, 'The persona that examines each file. auditor by default.'),
    reduce_specialist: optional(field.name, 'The persona that merges findings. analyst by default.'),
    scout_mode: optional(field.oneOf(['model', 'exhaustive']), 'Who picks the files. exhaustive by default.'),
  });
}

export type DagFile = z.output<ReturnType<typeof dagSchema>>;
export type HandoffFile = z.output<ReturnType<typeof handoffSchema>>;
export type IterativeFile = z.output<ReturnType<typeof iterativeSchema>>;
export type FlowFile = DagFile | HandoffFile | IterativeFile;
