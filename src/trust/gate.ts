import { type Confidentiality, describeSource, exceeds, type Label, lower, type Source } from './label.ts';

/** Anywhere that data can go: a model, an agent, a tool, an exporter. */
export interface Destination {
  /** As it reads in a sentence: `the model ollama/qwen3`, `the task "report"`. */
  name: string;
  clearance: Confidentiality;
  /** The setting that would raise the clearance, as it reads after "To allow it, ". */
  remedy: string;
  /** Origins whose data may come here whatever its level, such as an MCP server's own results. */
  accepts?: readonly string[];
  /** A person may let one exact call with sensitive data through. Never secret data. */
  approvable?: boolean;
  /** The call may change things and nobody named it, so an agent that has read untrusted text needs approval. */
  needsTrust?: boolean;
}

export type Decision =
  | { verdict: 'allow' }
  | { verdict: 'refuse'; reason: string }
  /** `standing`: the person may approve it for the rest of the run. */
  | { verdict: 'ask'; reason: string; standing: boolean };

const ALLOW: Decision = { verdict: 'allow' };

/** The one policy. Everything that enters or leaves an agent is put to it. */
export function gate(label: Label, to: Destination): Decision {
  const blocked = exceeds(label.confidentiality, to.clearance) ? blockedSources(label, to) : [];
  if (blocked.length > 0) {
    const level = blocked.some((source) => source.confidentiality === 'secret') ? 'secret' : 'sensitive';
    const reason =
      `${level} data from ${blocked.map(describeSource).join(', ')} may not go to ${to.name}, ` +
      `whose clearance is ${to.clearance}. To allow it, ${to.remedy}.`;
    return to.approvable && level !== 'secret'
      ? { verdict: 'ask', reason, standing: false }
      : { verdict: 'refuse', reason };
  }
  if (to.needsTrust && label.integrity === 'untrusted') {
    const reason =
      `${to.name} may change things, and the agent has read untrusted text from ` +
      `${label.sources.map(describeSource).join(', ')}. To allow it without asking, name the tool under "tools".`;
    return { verdict: 'ask', reason, standing: true };
  }
  return ALLOW;
}

function blockedSources(label: Label, to: Destination): Source[] {
  const above = label.sources.filter((source) => exceeds(source.confidentiality, to.clearance));
  // A level that no source explains is still a level.
  if (!above.some((source) => source.confidentiality === label.confidentiality)) {
    above.push({ origin: 'an unnamed source', confidentiality: label.confidentiality });
  }
  return above.filter((source) => !to.accepts?.includes(source.origin));
}

export function modelDestination(name: string, clearance: Confidentiality): Destination {
  return { name: `the model ${name}`, clearance, remedy: 'raise "clearance" for that model in the config' };
}

/** An agent is cleared for what it declares, else for sensitive data, and never for more than its model. */
export function agentDestination(id: string, declared: Confidentiality | undefined, model?: Destination): Destination {
  const own = declared ?? 'sensitive';
  const clearance = model ? lower(own, model.clearance) : own;
  return {
    name: `the agent "${id}"`,
    clearance,
    remedy:
      model && clearance !== own
        ? `raise "clearance" for ${model.name} in the config`
        : `raise "clearance" on "${id}" in the flow`,
  };
}

export const WORKSPACE: Destination = {
  name: 'the workspace',
  clearance: 'sensitive',
  remedy: 'do the writing in a task that reads no secret data',
};
