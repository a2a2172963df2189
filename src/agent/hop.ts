import { estimateTokens } from '../base/text.ts';
import type { HopFacts, HopInput } from '../engine/handoff.ts';
import { toolsOfNode } from '../flow/agent-rules.ts';
import { render } from '../flow/expression.ts';
import type { HandoffEdge, HandoffFlow, HandoffNode } from '../flow/types.ts';
import { parameters } from '../tools/page.ts';
import { type Destination, gate } from '../trust/gate.ts';
import { Agent } from './agent.ts';
import { converse, USUAL_TURNS } from './conversation.ts';
import { hooksFor, recallLesson, shareInsight } from './insights.ts';
import type { JobContext, JobResult } from './job.ts';
import { destinationOf, nodeModel, refused } from './mesh.ts';
import { withRetries } from './recovery.ts';
import { labelOfPart, scopeOf } from './scope.ts';
import type { Section } from './thread.ts';
import { type EngineTool, toolsetFor } from './toolset.ts';

/** One node's turn with the request: it answers, or hands the request on. */
export async function hopJob(job: JobContext<HopInput>): Promise<JobResult> {
  const { bench, input } = job;
  const scope = await scopeOf<HandoffFlow>(job);
  const { flow } = scope;
  const node = flow.nodes.find(({ id }) => id === input.node) as HandoffNode;
  const edges = flow.edges.filter(({ from }) => from === node.id);
  const { api_key: _key, ...visible } = node;
  job.absorb(labelOfPart(scope, [visible, edges]));
  if (scope.input) job.absorb(scope.input.label);
  const request = scope.input?.text ?? '';
  const ask: Section[] = [];
  if (input.from) {
    const { output: task = '' } = await job.read(input.from);
    const again = input.path.indexOf(node.id) < input.path.length - 1;
    const warning = again
      ? `\nThe request has been here before (${input.path.join(' > ')}). Answer it if you can, rather than pass it back.`
      : '';
    ask.push({ title: `Handed to you by ${input.path.at(-2)}`, text: task + warning });
  }

  const { clearance, temperature, max_tokens: maxTokens } = node;
  const agent = await Agent.create(job, { model: nodeModel(node), clearance, temperature, maxTokens });
  agent.checkClearance();
  const prompt = await render(node.system_prompt ?? '', { params: scope.params });
  const routes = edges.map(({ to, description }) => `- ${to}${description ? `: ${description}` : ''}`);
  const routing = `When another agent suits the request better, call the handoff tool. Otherwise answer it yourself. The agents:\n${routes.join('\n')}`;
  const system = [prompt, edges.length > 0 && routing].filter(Boolean).join('\n\n');
  const tools = await toolsetFor(
    bench,
    { ...toolsOfNode(node), flow, mentions: prompt },
    edges.length > 0 ? [handoffTool(flow, edges)] : [],
  );
  const hooks = await hooksFor(job, flow.insights);
  const context = await recallLesson(agent, hooks, request);
  // A request of ordinary length is never condensed, and says what the notes on a long chat are for.
  if (estimateTokens(request) < agent.room / 4) ask.unshift({ text: request });
  else context.push({ text: request });
  const history = scope.path.length === 0 ? bench.spec.history : undefined;

  const { text, handoff } = await withRetries(job, '', ({ key, correction }) =>
    converse(agent, key, {
      system,
      context,
      ask: [...ask, ...correction],
      history,
      tools,
      maxTurns: node.max_iterations ?? USUAL_TURNS.node,
    }),
  );
  if (handoff) return { output: handoff.task, facts: { handedTo: handoff.to } satisfies HopFacts };
  await shareInsight(job, hooks, { specialist: node.id, mandate: request, output: text, setbacks: [] });
  return { output: text };
}

function handoffTool(flow: HandoffFlow, edges: HandoffEdge[]): EngineTool {
  const target = { type: 'string', enum: edges.map(({ to }) => to) };
  const task = { type: 'string', description: 'What that agent should do, and why' };
  return {
    name: 'handoff',
    description: 'Pass the request to another agent. This ends your turn.',
    parameters: parameters({ target, task }, 'target', 'task'),
    effect: 'engine',
    resource: 'handoff',
    async act(args, { job }, record) {
      const to = args.target as string;
      const decision = gate(job.label, (await destinationOf(job, flow, to)) as Destination);
      if (decision.verdict !== 'allow') return record(refused(decision.reason));
      job.audit({ action: 'handoff', decision: 'allowed', target: to });
      return record({ text: `Handed to ${to}.`, handoff: { to, task: args.task as string } });
    },
  };
}
