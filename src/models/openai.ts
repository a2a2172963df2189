import { WeirError } from '../base/errors.ts';
import { sleep } from './abort.ts';
import type { Backend, RawReply, Surroundings, Target } from './backend.ts';
import { classify, NoToolsError, RefusedError, UnreachableError } from './faults.ts';
import { count, parseJson, record, records, string } from './fields.ts';
import { type OpenAiOpaque, readCompletion } from './openai-reply.ts';
import { simplifySchema, toolDeclarations } from './schema.ts';
import { failureOf, parseUrl, Server } from './server.ts';
import type { Message, ModelRequest } from './types.ts';

/** Fields that a call can do without. When a server's refusal names one, it is left out from then on. */
const DISPENSABLE = ['stream_options', 'max_tokens', 'temperature', 'reasoning_content'] as const;
type Dispensable = (typeof DISPENSABLE)[number];

/** OpenAI itself, or any server that speaks its chat completions. */
export async function connectOpenAi(target: Target, around: Surroundings): Promise<Backend> {
  const base = parseUrl(target.provider.base_url ?? '');
  base.pathname = base.pathname.replace(/\/chat\/completions\/*$/, '');
  const server = new Server(around.http, base, target);
  const official = target.provider.type === 'openai';

  const selfHosted = !official && (server.local || base.protocol === 'http:');
  const { props, ollama } = selfHosted ? await identify(server, around.closing) : {};
  // Ollama's /v1 cannot set the context size, and drops the front of a longer prompt without a word.
  if (ollama) {
    const { connectOllama } = await import('./ollama.ts');
    return connectOllama(target, around);
  }

  const model = target.model ?? (await soleModel(server));
  const refused = new Set<Dispensable>(official ? ['max_tokens'] : []);
  const url = server.at('chat/completions');

  async function call(request: ModelRequest, signal: AbortSignal): Promise<RawReply> {
    const body = requestBody(model, request, refused);
    const sent = DISPENSABLE.filter((field) => !refused.has(field));
    const response = await server.send(url, body, signal);
    const outcome = (await failureOf(response)) ?? (await readCompletion(response, server.label));
    if (!('status' in outcome)) return outcome;

    const error = await classify(outcome, server, model, () => listModels(server));
    if (!(error instanceof RefusedError)) throw error;
    const field = sent.find(
      (name) =>
        error.detail.includes(name) &&
        /unsupported|not support|unknown|unrecognized|not permitted|not allowed/i.test(error.detail),
    );
    if (field) {
      refused.add(field);
      return call(request, signal);
    }
    throw request.tools?.length && /grammar/i.test(error.detail) ? new NoToolsError(error.message) : error;
  }

  return {
    provider: official ? 'openai' : 'openai-compatible',
    model,
    hosted: !server.local,
    endpoint: server.label,
    slots: count(props?.total_slots) || undefined,
    contextWindow: count(record(props?.default_generation_settings).n_ctx) || undefined,
    // llama-server accepts tools for a chat template that has no place for them, and the model never sees them.
    nativeTools: record(props?.chat_template_caps).supports_tools !== false,
    call,
  };
}

/** Servers that people run themselves may say what they are, on pages that lie beside /v1. */
async function identify(
  server: Server,
  closing: AbortSignal,
): Promise<{ props?: Record<string, unknown>; ollama?: boolean }> {
  const beside = server.label.endsWith('/v1') ? '../' : '';
  const probe = (path: string) =>
    server.page(beside + path).catch((error: unknown) => {
      if (error instanceof UnreachableError) throw error;
    });
  let props = await probe('props');
  // llama-server listens while it loads its model, and knows its limits only afterwards.
  while (props?.status === 503 && props.body.includes('Loading model')) {
    await sleep(250, closing);
    props = await probe('props');
  }
  const said = record(props?.status === 200 && parseJson(props.body));
  if (!props || said.default_generation_settings) return { props: said };
  return { props: said, ollama: (await probe(''))?.body === 'Ollama is running' };
}

async function listModels(server: Server): Promise<string[]> {
  return records((await server.lookUp('models'))?.data).map((model) => string(model.id));
}

/** The model to use when none is named. Choosing among a hosted service's models would be choosing a price. */
async function soleModel(server: Server): Promise<string> {
  const chat = (await listModels(server)).filter((id) => id && !/embed|rerank/i.test(id));
  if (chat.length > 1 && !server.local) {
    throw new WeirError('setup', `Name a model with --model. ${server.label} has ${chat.slice(0, 30).join(', ')}.`);
  }
  return chat[0] ?? 'default';
}

function requestBody(model: string, request: ModelRequest, refused: Set<Dispensable>): Record<string, unknown> {
  const tools = toolDeclarations(request.tools);
  return {
    model,
    messages: request.messages.map((message) => wireMessage(message, !refused.has('reasoning_content'))),
    tools,
    response_format:
      request.schema && !tools
        ? { type: 'json_schema', json_schema: { name: 'reply', schema: simplifySchema(request.schema) } }
        : undefined,
    temperature: refused.has('temperature') ? undefined : request.temperature,
    [refused.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: request.maxTokens,
    stream: true,
    stream_options: refused.has('stream_options') ? undefined : { include_usage: true },
  };
}

function wireMessage(message: Message, withReasoning: boolean): Record<string, unknown> {
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.callId, content: message.text };
  if (message.role !== 'assistant') return { role: message.role, content: message.text };
  const opaque = record(message.opaque).openai as OpenAiOpaque | undefined;
  const calls = message.toolCalls?.map((call, position) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
    extra_content: opaque?.calls[position] ?? undefined,
  }));
  return {
    ...(withReasoning ? opaque?.message : undefined),
    role: 'assistant',
    content: message.text,
    tool_calls: calls?.length ? calls : undefined,
  };
}
