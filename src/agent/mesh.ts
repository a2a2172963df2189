/** What mail, the blackboard and handoffs share. */
import type { AgentSettings, FlowDefinition, HandoffNode } from '../flow/types.ts';
import type { ModelChoice } from '../models/types.ts';
import { agentDestination, type Destination, modelDestination } from '../trust/gate.ts';
import type { JobContext } from './job.ts';
import { personasOf, tasksOf } from './scope.ts';
import type { CallResult } from './tool-calls.ts';

export const LONGEST_VALUE = 100_000;
export const textParameter = (description: string, maxLength = LONGEST_VALUE) => ({
  type: 'string',
  description,
  maxLength,
});
export const mistake = (message: string): CallResult => ({ text: message, error: 'mistake' });
export const refused = (reason: string): CallResult => ({ text: `Refused: ${reason}`, error: 'refused' });

export const nodeModel = (node: HandoffNode): ModelChoice => ({
  name: node.model_name,
  url: node.model_url,
  apiKey: node.api_key,
  contextWindow: node.context_window,
});

/** Another agent of the flow, as the gate sees it. Undefined for an id that is not written in the flow. */
export async function destinationOf(
  { bench }: JobContext,
  flow: FlowDefinition,
  id: string,
): Promise<Destination | undefined> {
  const node = flow.kind === 'handoff' ? flow.nodes.find((candidate) => candidate.id === id) : undefined;
  const task = flow.kind === 'dag' ? tasksOf(bench, flow).get(id) : undefined;
  const settings: AgentSettings | undefined = node ?? task;
  if (!settings) return undefined;
  const choice = node
    ? nodeModel(node)
    : { name: task?.model ?? personasOf(bench, flow).get(task?.specialist ?? '')?.model };
  const model = await bench.models.resolve(choice);
  return agentDestination(id, settings.clearance, modelDestination(model.name, model.clearance));
}
