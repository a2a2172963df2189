import { join, type Label, PUBLIC } from '../trust/label.ts';
import type { Agent } from './agent.ts';
import type { CallResult } from './tool-calls.ts';

/**
 * The result for an agent that asked for data above its clearance, if it is. The agent is told the kind of source alone:
 * the file names and generated ids in a label are as confidential as the data.
 */
export function withheld(agent: Agent, label: Label): CallResult | undefined {
  const reason = agent.refusal(label);
  if (!reason) return undefined;
  const sources = label.sources.map(({ origin, confidentiality }) => ({ origin, confidentiality }));
  return { text: `Refused: ${agent.refusal({ ...label, sources })}`, error: 'refused', reason };
}

/** The entries that an agent may read, their joint label, and a note on the others, which are audited. */
export function readable<Entry extends { label: Label }>(agent: Agent, action: string, entries: [string, Entry][]) {
  const shown = entries.filter(([, { label }]) => !agent.refusal(label));
  const hidden = entries.length - shown.length;
  const first = entries.find(([, { label }]) => agent.refusal(label))?.[1].label;
  if (first) agent.job.audit({ action, decision: 'refused', reason: agent.refusal(first) }, first);
  return {
    shown,
    label: shown.reduce((all, [, { label }]) => join(all, label), PUBLIC),
    note: hidden > 0 ? `\n\nRefused: ${hidden} more are above your clearance.` : '',
  };
}
