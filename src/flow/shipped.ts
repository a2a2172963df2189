import { checkFlowFile, FlowError } from './load.ts';
import { shippedNames } from './locate.ts';
import type { FlowDefinition, Parameter } from './types.ts';

export interface ShippedFlow {
  name: string;
  kind: FlowDefinition['kind'];
  description: string;
  parameters: Record<string, Parameter>;
  file: string;
}

/** The flows that come with Weir and run by name, in alphabetical order. */
export function shippedFlows(): ShippedFlow[] {
  return shippedNames().map((name) => {
    const { flow, file, problems } = checkFlowFile(name);
    if (!flow) throw new FlowError(problems);
    return { name, kind: flow.kind, description: flow.description?.trim() ?? '', parameters: flow.parameters, file };
  });
}
