import { createParser } from 'eventsource-parser';
import { isRecord } from '../base/json.ts';
import type { RawCall, RawReply } from './backend.ts';
import { type Failure, failureIn, TransientError } from './faults.ts';
import { count, parseJson, record, records, string } from './fields.ts';
import type { HttpResponse } from './http.ts';
import { limitCalls } from './reply.ts';
import { watchForRunaway } from './runaway.ts';
import { ModelError, type TokenCount } from './types.ts';

/** What an OpenAI-compatible server wants back with an assistant message. */
export interface OpenAiOpaque {
  /** Fields of the message, under the names that the server used. */
  message: Record<string, unknown>;
  /** `extra_content` of each call, by position: Gemini's thought signatures. */
  calls: unknown[];
}

interface OpenCall extends RawCall {
  index?: number;
  extra?: unknown;
}

/** Reads a chat completion, streamed or whole, whichever the server chose to send. */
export async function readCompletion(response: HttpResponse, from: string): Promise<RawReply | Failure> {
  const completion = new Completion();
  const events = createParser({
    onEvent({ data }) {
      if (data.trim() === '[DONE]') completion.done = true;
      else if (data.trim() !== '') completion.add(parseJson(data));
    },
  });
  let whole = '';
  let streamed = false;
  await response.read((text) => {
    if (streamed) events.feed(text);
    else {
      const undecided = whole.length < 64;
      whole += text;
      streamed = undecided && /^\s*(:|(data|event|id|retry):)/.test(whole);
      if (streamed) events.feed(whole.trimStart());
    }
    return completion.done || completion.failure !== undefined;
  });
  if (streamed) events.feed('\n\n');
  else {
    completion.add(parseJson(whole.trim()));
    completion.done = true;
  }

  if (completion.failure) return completion.failure;
  if (!streamed && !completion.answered) {
    throw new TransientError(`${from} sent something other than a chat completion. Check the URL.`);
  }
  if (completion.garbled || !completion.answered || !(completion.done || completion.finish)) {
    throw new TransientError(`The reply from ${from} was damaged, or ended early.`);
  }
  if (completion.finish === 'error') throw new TransientError(`${from} failed in the middle of a reply.`);
  if (completion.finish === 'content_filter') throw new ModelError(`The content filter of ${from} stopped the reply.`);
  if (completion.refusal) throw new ModelError(`The model refused: ${completion.refusal}`);
  return completion.reply();
}

class Completion {
  done = false;
  answered = false;
  garbled = false;
  finish = '';
  refusal = '';
  failure?: Failure;
  #text = '';
  #usage?: TokenCount;
  readonly #runsAway = watchForRunaway();
  readonly #calls: OpenCall[] = [];
  readonly #reasoning: Record<string, unknown> = {};

  add(chunk: unknown): void {
    if (!isRecord(chunk)) {
      this.garbled = true;
      return;
    }
    this.failure ??= failureIn(chunk);
    if (isRecord(chunk.usage)) this.#usage = usageOf(chunk.usage, record(chunk.timings)) ?? this.#usage;
    const [choice] = records(chunk.choices);
    if (!choice) return;
    this.answered = true;
    this.finish = string(choice.finish_reason) || this.finish;
    const part = record(choice.delta ?? choice.message);
    const content = Array.isArray(part.content)
      ? records(part.content).reduce((text, piece) => text + string(piece.text), '')
      : string(part.content);
    this.#text += content;
    if (this.#runsAway(content || string(part.reasoning_content) || string(part.reasoning)) && !this.finish) {
      this.finish = 'length';
      this.done = true;
    }
    this.refusal += string(part.refusal);
    for (const field of ['reasoning_content', 'reasoning']) {
      if (string(part[field])) this.#reasoning[field] = string(this.#reasoning[field]) + part[field];
    }
    for (const detail of records(part.reasoning_details)) {
      this.#reasoning.reasoning_details ??= [];
      (this.#reasoning.reasoning_details as unknown[]).push(detail);
    }
    for (const piece of records(part.tool_calls)) this.#addCall(piece, !choice.delta);
  }

  #addCall(piece: Record<string, unknown>, complete: boolean): void {
    // Ask Sage passes some calls on in Anthropic's shape.
    const { name, arguments: more } = isRecord(piece.function)
      ? piece.function
      : { name: piece.name, arguments: piece.input ?? piece.arguments };
    const id = string(piece.id) || undefined;
    const index = count(piece.index);
    let call = complete ? undefined : this.#continued(id, index, string(name), more);
    if (!call) {
      call = { id, index, name: '', arguments: '' };
      limitCalls(this.#calls.push(call));
    }
    call.name ||= string(name);
    call.extra ??= piece.extra_content;
    if (typeof more === 'string') {
      if (more !== '') call.arguments = string(call.arguments) + more;
    } else call.arguments = more ?? call.arguments;
  }

  /** The call that a piece belongs to: by id, then by index, then the open one. Undefined when it begins a new call. */
  #continued(id: string | undefined, index: number | undefined, name: string, more: unknown): OpenCall | undefined {
    const call = this.#calls.findLast((open) =>
      id
        ? open.id === id && (index === undefined || (open.index ?? index) === index)
        : open.index === index || index === undefined,
    );
    if (!call) return id || name ? undefined : this.#calls.findLast((open) => open.index === undefined);
    if (!name || !call.name) return call;
    // Some servers repeat the name on every piece, and some send whole calls that nothing else tells apart.
    const closed = typeof call.arguments !== 'string' || (/}\s*$/.test(call.arguments) && parseJson(call.arguments));
    return name !== call.name || (closed && (more || !id)) ? undefined : call;
  }

  reply(): RawReply {
    const reasoned = Object.keys(this.#reasoning).length > 0;
    const calls = this.#calls.map((call) => call.extra ?? null);
    const opaque: OpenAiOpaque = { message: this.#reasoning, calls };
    return {
      text: this.#text,
      calls: this.#calls,
      cutOff: this.finish === 'length',
      reasoned,
      usage: this.#usage,
      opaque: reasoned || calls.some(Boolean) ? { openai: opaque } : undefined,
    };
  }
}

export function usageOf(usage: Record<string, unknown>, timings: Record<string, unknown> = {}): TokenCount | undefined {
  const input = count(usage.prompt_tokens ?? usage.input_tokens);
  const output = count(usage.completion_tokens ?? usage.output_tokens);
  if (input === undefined || output === undefined) return undefined;
  const cached = count(
    record(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens ?? timings.cache_n,
  );
  return cached ? { input, output, cached } : { input, output };
}
