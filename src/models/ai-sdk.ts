import type {
  LanguageModelV2,
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import { messageOf, WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import type { Backend, RawReply } from './backend.ts';
import { classify, type Failure, failureIn, type Peer, redact, TransientError } from './faults.ts';
import { count, record, string } from './fields.ts';
import { simplifySchema, toolParameters } from './schema.ts';
import { type Message, ModelError, type ModelRequest, type TokenCount } from './types.ts';

/** Any language model of the AI SDK, from its version 5 on. */
export type AiSdkModel =
  | LanguageModelV2
  | LanguageModelV3
  | { specificationVersion: string; provider: string; modelId: string; doStream(options: never): unknown };

/** What a provider wants back: its reasoning blocks, and its notes (signatures) on the text and on each call. */
interface SdkOpaque {
  /** Another model would refuse the signatures. */
  model: string;
  reasoning: { text: string; notes?: SharedV3ProviderMetadata }[];
  text?: SharedV3ProviderMetadata;
  calls: (SharedV3ProviderMetadata | null)[];
}

/** A model that a library user made. It brings its own key and transport. */
export function adoptSdkModel(model: AiSdkModel): Backend {
  if (typeof model.doStream !== 'function' || model.specificationVersion === 'v1') {
    throw new WeirError('input', 'A model must be a name, a Model, or a language model of AI SDK 5 or later.');
  }
  const provider = model.provider.split('.')[0] ?? model.provider;
  const peer = { label: model.provider, secrets: [], keySetting: 'the key that the model was made with' };
  return {
    provider,
    model: model.modelId,
    // The object does not say where it sends a prompt, so it is budgeted as hosted unless its name says otherwise.
    hosted: !/ollama|lmstudio|llama-?cpp/i.test(provider),
    endpoint: `ai-sdk:${model.provider}`,
    call: sdkCall(model as LanguageModelV3, peer),
  };
}

export function sdkCall(model: LanguageModelV3, peer: Peer, list?: () => Promise<string[]>): Backend['call'] {
  return async (request, signal) => {
    // Providers add listeners to the signal and leave them, so each call has a signal of its own.
    const own = AbortSignal.any([signal]);
    try {
      const { stream } = await model.doStream({ ...callOptions(request, model.modelId), abortSignal: own });
      return await readParts(stream, model.modelId, peer);
    } catch (error) {
      throw await explain(error, peer, model.modelId, list);
    }
  };
}

function callOptions(request: ModelRequest, model: string): LanguageModelV3CallOptions {
  const prompt = request.messages.map((message) => sdkMessage(message, model));
  const tools = request.tools?.length ? request.tools : undefined;
  const last = prompt.at(-1);
  // A tool loop sends the same opening again and again, and Anthropic caches only on request.
  if (tools && last) last.providerOptions = { anthropic: { cacheControl: { type: 'ephemeral' } } };
  return {
    prompt,
    tools: tools?.map((tool) => ({
      type: 'function',
      name: tool.name,
      description: tool.description,
      inputSchema: toolParameters(tool),
    })),
    responseFormat: request.schema && !tools ? { type: 'json', schema: simplifySchema(request.schema) } : undefined,
    temperature: request.temperature,
    maxOutputTokens: request.maxTokens,
  };
}

function sdkMessage(message: Message, model: string): LanguageModelV3Message {
  // Anthropic refuses an empty text block.
  const filled = message.text.trim() === '' ? '(empty)' : message.text;
  if (message.role === 'tool') {
    const output = { type: 'text', value: filled } as const;
    return {
      role: 'tool',
      content: [{ type: 'tool-result', toolCallId: message.callId, toolName: message.name, output }],
    };
  }
  if (message.role !== 'assistant') {
    return message.role === 'system'
      ? { role: 'system', content: filled }
      : { role: 'user', content: [{ type: 'text', text: filled }] };
  }
  const stored = record(message.opaque).sdk as SdkOpaque | undefined;
  const opaque = stored?.model === model ? stored : undefined;
  const calls = message.toolCalls ?? [];
  const silent = calls.length > 0 && filled !== message.text;
  return {
    role: 'assistant',
    content: [
      ...(opaque?.reasoning ?? []).map(({ text, notes }) => ({
        type: 'reasoning' as const,
        text,
        providerOptions: notes,
      })),
      ...(silent ? [] : [{ type: 'text' as const, text: filled, providerOptions: opaque?.text }]),
      ...calls.map((call, position) => ({
        type: 'tool-call' as const,
        toolCallId: call.id,
        toolName: call.name,
        input: call.arguments,
        providerOptions: opaque?.calls[position] ?? undefined,
      })),
    ],
  };
}

async function readParts(
  stream: AsyncIterable<LanguageModelV3StreamPart>,
  model: string,
  peer: Peer,
): Promise<RawReply> {
  const reply: RawReply = { text: '', calls: [], cutOff: false };
  const opaque: SdkOpaque = { model, reasoning: [], calls: [] };
  let finish = '';
  for await (const part of stream) {
    switch (part.type) {
      case 'error':
        throw part.error;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        if (part.type === 'text-delta') reply.text += part.delta;
        opaque.text = part.providerMetadata ?? opaque.text;
        break;
      case 'reasoning-start':
        opaque.reasoning.push({ text: '', notes: part.providerMetadata });
        break;
      case 'reasoning-delta':
      case 'reasoning-end': {
        const block = opaque.reasoning.at(-1) ?? { text: '' };
        if (part.type === 'reasoning-delta') block.text += part.delta;
        block.notes = part.providerMetadata ?? block.notes;
        break;
      }
      case 'tool-call':
        if (part.providerExecuted) break;
        reply.calls.push({ id: part.toolCallId, name: part.toolName, arguments: part.input });
        opaque.calls.push(part.providerMetadata ?? null);
        break;
      case 'finish':
        reply.usage = usageOf(part);
        finish = reasonOf(part, reply.usage);
    }
  }
  if (finish === '' || finish === 'error') throw new TransientError(`The reply from ${peer.label} ended early.`);
  if (finish === 'content-filter') throw new ModelError(`The content filter of ${peer.label} stopped the reply.`);
  const reasoned = opaque.reasoning.length > 0;
  const noted = reasoned || opaque.text || opaque.calls.some(Boolean);
  return { ...reply, cutOff: finish === 'length', reasoned, opaque: noted ? { sdk: opaque } : undefined };
}

type Finish = Extract<LanguageModelV3StreamPart, { type: 'finish' }>;

/** Empty for a reply that was broken off. */
function reasonOf({ finishReason, providerMetadata }: Finish, usage: TokenCount | undefined): string {
  // A bare string in version 2 of the specification, where "unknown" stands for no reason as well as for a strange one.
  const { unified = finishReason, raw } = record(finishReason);
  if (unified !== 'other' && unified !== 'unknown') return string(unified);
  // Other servers have words of their own for a normal end. Gemini's is always "STOP".
  if (providerMetadata?.google) return '';
  return (unified === 'other' ? raw : usage) === undefined ? '' : unified;
}

function usageOf({ usage, providerMetadata }: Finish): TokenCount | undefined {
  const { inputTokens, outputTokens, cachedInputTokens } = record(usage);
  const input = count(record(inputTokens).total ?? inputTokens);
  const output = count(record(outputTokens).total ?? outputTokens);
  const cached = count(record(inputTokens).cacheRead ?? cachedInputTokens);
  if (input === undefined || output === undefined) return undefined;
  // In version 2, Anthropic's package counts as input only what was neither read from its cache nor written to it.
  const anthropic = typeof inputTokens === 'number' ? providerMetadata?.anthropic : undefined;
  const uncounted = anthropic ? (cached ?? 0) + (count(anthropic.cacheCreationInputTokens) ?? 0) : 0;
  return { input: input + uncounted, output, ...(cached ? { cached } : {}) };
}

async function explain(error: unknown, peer: Peer, model: string, list?: () => Promise<string[]>): Promise<Error> {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause instanceof WeirError || cause instanceof ModelError) return cause;
  }
  const { name, statusCode, responseBody, responseHeaders, isRetryable } = record(error);
  const status = count(statusCode) ?? 0;
  let failure: Failure | undefined;
  if (status >= 400) {
    failure = { status, body: responseBody || messageOf(error), headers: responseHeaders as Failure['headers'] };
  } else if (isRecord(error) && !(error instanceof Error)) failure = failureIn({ error });
  if (failure) return classify(failure, peer, model, list);

  const message = redact(messageOf(error), peer);
  if (name === 'AI_LoadAPIKeyError' || /ECONNREFUSED|ENOTFOUND/.test(message)) return new WeirError('setup', message);
  const broken = isRetryable || status > 0 || name === 'AI_JSONParseError' || message === 'terminated';
  return new (broken ? TransientError : ModelError)(`${peer.label}: ${message}`);
}
