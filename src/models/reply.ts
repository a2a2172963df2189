import { randomUUID } from 'node:crypto';
import { DEEPEST_JSON, deeperThan, isRecord } from '../base/json.ts';
import { estimateTokens } from '../base/text.ts';
import type { RawCall, RawReply } from './backend.ts';
import { parseJson } from './fields.ts';
import { findProseCalls, firstUnquoted } from './prose-calls.ts';
import { ModelError, type ModelReply, type ModelRequest, type TokenCount, type ToolCall } from './types.ts';

const LONGEST_TEXT = 10_000_000;
const MOST_CALLS = 256;

export function limitCalls(count: number): void {
  if (count > MOST_CALLS) throw new ModelError(`The reply makes over ${MOST_CALLS} tool calls at once, so none ran.`);
}

/** Turns what a provider sent into a reply that can be acted on, or marks it as defective. */
export function checkReply(raw: RawReply, request: ModelRequest): ModelReply {
  if (raw.text.length > LONGEST_TEXT) throw new ModelError('The reply is longer than 10 million characters.');
  const usage = raw.usage ?? estimateUsage(raw, request);
  const answer = raw.reasoned ? raw.text : withoutReasoning(raw.text);
  const reply = (text: string, toolCalls: ToolCall[], defect?: ModelReply['defect']): ModelReply => ({
    text,
    toolCalls,
    usage,
    ...(defect && { defect }),
    ...(raw.opaque !== undefined && !defect && { opaque: raw.opaque }),
  });

  // Some servers label a reply complete although the limit fell inside a call's arguments.
  const atCap = raw.usage?.output === request.maxTokens && request.maxTokens !== undefined;
  if (answer === undefined || raw.cutOff || atCap) return reply(answer ?? '', [], 'truncated');

  const found = raw.calls.length > 0 ? { text: answer, calls: raw.calls } : findProseCalls(answer, request.tools ?? []);
  if (!found) return reply(answer, []);
  if (found === 'malformed' || found.calls.some((call) => !call.name)) return reply(answer, [], 'malformed_call');
  limitCalls(found.calls.length);
  const calls = parseCalls(found.calls);
  if (calls?.some((call) => deeperThan(call.arguments, DEEPEST_JSON))) return reply(answer, [], 'malformed_call');
  return calls ? reply(found.text, calls) : reply(answer, [], 'truncated');
}

/** Undefined when the reasoning never ends. Some templates put the opening tag in the prompt, so it may be missing. */
function withoutReasoning(text: string): string | undefined {
  const opening = /^\s*<(think|thinking)>/.exec(text);
  if (opening) {
    const closing = `</${opening[1]}>`;
    const end = text.indexOf(closing);
    return end < 0 ? undefined : text.slice(end + closing.length).trimStart();
  }
  const end = firstUnquoted(text, /(?<=^|\n)<\/think>|<\/think>(?=\S*\n|\w| *[[{]|$)/g);
  return end === undefined || text.lastIndexOf('<think>', end) >= 0
    ? text
    : text.slice(end + '</think>'.length).trimStart();
}

function parseCalls(raw: RawCall[]): ToolCall[] | undefined {
  const ids = new Set<string>();
  const calls: ToolCall[] = [];
  for (const call of raw) {
    const value =
      typeof call.arguments === 'string' ? parseJson(call.arguments.trim() || '{}') : (call.arguments ?? {});
    if (!isRecord(value)) return undefined;
    // Mistral's templates take nine letters and digits, and nothing else.
    const id = call.id && !ids.has(call.id) ? call.id : `c${randomUUID().slice(0, 8)}`;
    ids.add(id);
    calls.push({ id, name: call.name, arguments: value });
  }
  return calls;
}

function estimateUsage({ text, calls }: RawReply, { messages, tools }: ModelRequest): TokenCount {
  return {
    input: estimateTokens(JSON.stringify([messages, tools])),
    output: estimateTokens(calls.length > 0 ? text + JSON.stringify(calls) : text),
  };
}
