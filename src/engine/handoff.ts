import type { Machine } from './machine.ts';
import { run, type Script, scriptMachine } from './script.ts';

export interface HandoffShape {
  entry: string;
  maxHops: number;
}

/** The input of a `hop` job: one node's turn with the request. */
export interface HopInput {
  node: string;
  /** The nodes that have had the request, this one last. */
  path: string[];
  /** The record of the hop that handed it over. */
  from?: string;
}

export interface HopFacts {
  handedTo?: string;
}

export function handoffMachine(shape: HandoffShape): Machine {
  return scriptMachine(handoffs(shape));
}

function* handoffs({ entry, maxHops }: HandoffShape): Script {
  let input: HopInput = { node: entry, path: [entry] };
  for (;;) {
    const { node, path } = input;
    const { facts, ref } = yield* run<HopFacts>({ task: node, kind: 'hop', input, dependsOn: path.slice(-2, -1) });
    const to = facts?.handedTo;
    if (to === undefined) return { status: 'completed', ref };
    if (path.length > maxHops) {
      const reason = `max_hops is ${maxHops}, and "${node}" asked for one more: ${[...path, to].join(' > ')}`;
      return { status: 'failed', reason };
    }
    yield { type: 'handoff', from: node, to };
    input = { node: to, path: [...path, to], from: ref };
  }
}
