import { workflowGraph } from '../builder/graph.ts';
import type { Workflow } from '../builder/types.ts';
import { flowGraph, type Graph } from '../flow/graph.ts';
import { checkFlow } from '../flow/load.ts';
import type { Envelope } from '../pipeline/envelope.ts';
import { deliverableFile, renderEnvelope } from '../pipeline/render.ts';
import type { Runs } from '../runtime/runs.ts';
import type { Deliverable } from './shapes.ts';

/** Undefined unless the run is a request's, and has completed. */
export async function deliverableOf(runs: Runs, id: string): Promise<Deliverable | undefined> {
  const { kind, status } = await (await runs.journal()).summary(id);
  if (kind !== 'pipeline' || status !== 'completed') return undefined;
  const envelope = (await runs.result(id)).data as Envelope;
  const made = envelope.metadata.deliverable;
  const text = deliverableFile(envelope);
  const files = text
    ? [{ name: made === 'flow' ? 'flow.yaml' : 'workflow.json', title: made === 'flow' ? 'Flow' : 'Workflow', text }]
    : [
        { name: `${made}.md`, title: 'Markdown', text: renderEnvelope(envelope, 'markdown') },
        { name: `${made}.html`, title: 'HTML', text: renderEnvelope(envelope, 'html') },
      ];
  files.push({ name: 'envelope.json', title: 'Envelope', text: `${JSON.stringify(envelope, null, 2)}\n` });
  return { envelope, graph: graphOf(envelope, text), files };
}

function graphOf({ metadata, deliverable_artifact }: Envelope, text = ''): Graph | undefined {
  if (metadata.deliverable === 'workflow') return workflowGraph(deliverable_artifact as Workflow);
  const flow = metadata.deliverable === 'flow' ? checkFlow(text).flow : undefined;
  return flow && flowGraph(flow);
}
