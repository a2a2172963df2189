import { WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import type { Backend, RawReply, Surroundings, Target } from './backend.ts';
import { classify, type Failure, failureIn, TransientError, unknownModel } from './faults.ts';
import { count, parseJson, record, records, string } from './fields.ts';
import type { HttpResponse } from './http.ts';
import { watchForRunaway } from './runaway.ts';
import { simplifySchema, toolDeclarations } from './schema.ts';
import { failureOf, parseUrl, Server } from './server.ts';
import { type Message, ModelError, type ModelRequest } from './types.ts';

/** Room for a persona, tools and several files, in a cache that still fits beside an 8B model on a laptop. */
const DEFAULT_WINDOW = 16_384;
/** Ollama serves few calls at once and queues the rest, on whichever machine it runs. */
const SLOTS = 2;
/** No tokenizer packs prose or code this tightly, so a smaller count means that some of the prompt was dropped. */
const MOST_CHARACTERS_A_TOKEN = 8;
const CANNOT_LOAD = /requires more system memory|runner process has terminated|failed to load|unable to load model/;

/** Ollama's native API, which alone can set the context size. It is the same on every call: a change reloads the model. */
export async function connectOllama(target: Target, around: Surroundings): Promise<Backend> {
  const server = ollamaServer(target, around);
  const model = target.model ?? (await chooseOllamaModel(target, around)) ?? '';
  if (!model) throw new WeirError('setup', `Ollama at ${server.label} has no chat model. Get one with "ollama pull".`);

  const shown = await server.lookUp('api/show', { model }).catch((error: unknown) => {
    if (target.provider.base_url || !(error instanceof WeirError)) throw error;
    throw new WeirError(
      'setup',
      `The model "${model}" is looked for in Ollama. ${error.message} To use another model, pass --model or --base-url.`,
    );
  });
  if (!shown) {
    const known = (await installed(server)).map(({ name }) => string(name));
    if (!known.includes(model) && !known.includes(`${model}:latest`)) {
      throw new WeirError(
        'setup',
        `${unknownModel(model, server.label, known)} To get it, run "ollama pull ${model}".`,
      );
    }
  }
  if (can(shown, 'completion') === false) {
    throw new WeirError('setup', `Ollama's model "${model}" cannot chat. Choose another with --model.`);
  }

  const info = record(shown?.model_info);
  const trained = count(info[`${info['general.architecture']}.context_length`]) || Number.POSITIVE_INFINITY;
  const chosen = Number(/^num_ctx\s+(\d+)/m.exec(string(shown?.parameters))?.[1]) || 0;
  const wanted = Number(around.env.OLLAMA_CONTEXT_LENGTH) || DEFAULT_WINDOW;
  const window = Math.min(target.contextWindow ?? Math.max(chosen, wanted), trained);
  // Tasks that ask for different sizes all get the largest.
  const key = `${server.label} ${model}`;
  around.windows.set(key, Math.max(window, around.windows.get(key) ?? 0));
  const cloud = isCloud(model, shown);
  const url = server.at('api/chat');

  async function call(request: ModelRequest, signal: AbortSignal): Promise<RawReply> {
    const loaded = around.windows.get(key) ?? window;
    const response = await server.send(url, requestBody(model, request, loaded), signal);
    const outcome = (await failureOf(response)) ?? (await readChat(response, server.label));
    if (!('status' in outcome)) {
      assertWholePrompt(request, outcome, model, loaded);
      return outcome;
    }
    const error = await classify(outcome, server, model);
    if (error instanceof ModelError && error.overflow) error.overflow.window ??= loaded;
    if (CANNOT_LOAD.test(error.message)) {
      const fix = "Choose a smaller model, lower its context_window in the config, or see Ollama's log.";
      throw new WeirError('setup', `Ollama cannot load "${model}". ${fix} ${error.message}`);
    }
    throw error;
  }

  return {
    provider: 'ollama',
    model,
    hosted: cloud || !server.local,
    endpoint: cloud ? `${server.label} (cloud)` : server.label,
    slots: cloud ? undefined : Number(around.env.OLLAMA_NUM_PARALLEL) || SLOTS,
    contextWindow: window,
    nativeTools: can(shown, 'tools'),
    call,
  };
}

/**
 * The installed model best suited to a flow: one that calls tools, then one that is loaded, then the one pulled last.
 * Never a cloud model, which Ollama lists among its own but runs on somebody else's machine.
 */
export async function chooseOllamaModel(target: Target, around: Surroundings): Promise<string | undefined> {
  const server = ollamaServer(target, around);
  const [models, running] = await Promise.all([installed(server), server.lookUp('api/ps')]);
  const loaded = records(running?.models).map(({ name }) => name);
  const described = await Promise.all(
    models.map(async (entry) => {
      const name = string(entry.name);
      const shown = await server.lookUp('api/show', { model: name });
      return {
        name,
        usable: (can(shown, 'completion') ?? !/embed/i.test(name)) && !isCloud(name, entry) && !isCloud(name, shown),
        rank: (can(shown, 'tools') ? 2 : 0) + (loaded.includes(name) ? 1 : 0),
        pulled: Date.parse(string(entry.modified_at)) || 0,
      };
    }),
  );
  return described.filter(({ usable }) => usable).sort((a, b) => b.rank - a.rank || b.pulled - a.pulled)[0]?.name;
}

/** OLLAMA_HOST may be a host, a host and port, a port alone or a URL. It is often the address that the server binds. */
export function ollamaUrl(setting = ''): URL {
  const host = setting.trim().replace(/^["']|["']$/g, '');
  const bare = !host.includes('://');
  const url = parseUrl(bare ? `http://${host.replace(/^::$/, '[::]').replace(/^(?=:\d|$)/, '127.0.0.1')}` : host);
  if (bare && !/:\d+(\/|$)/.test(host)) url.port = '11434';
  if (url.hostname === '0.0.0.0' || url.hostname === '[::]') url.hostname = '127.0.0.1';
  return url;
}

function ollamaServer(target: Target, { http, env }: Surroundings): Server {
  const base = target.provider.base_url ? parseUrl(target.provider.base_url) : ollamaUrl(env.OLLAMA_HOST);
  base.pathname = base.pathname.replace(/\/(v1(\/chat\/completions)?|api)\/*$/, '');
  return new Server(http, base, target);
}

async function installed(server: Server): Promise<Record<string, unknown>[]> {
  return records((await server.lookUp('api/tags'))?.models);
}

/** Undefined when the server is too old to say. */
function can(shown: Record<string, unknown> | undefined, capability: string): boolean | undefined {
  return Array.isArray(shown?.capabilities) ? shown.capabilities.includes(capability) : undefined;
}

function isCloud(name: string, entry: Record<string, unknown> | undefined): boolean {
  return Boolean(entry?.remote_host) || /[:-]cloud$/.test(name);
}

function requestBody(model: string, request: ModelRequest, window: number): Record<string, unknown> {
  const tools = toolDeclarations(request.tools);
  return {
    model,
    messages: request.messages.map(wireMessage),
    tools,
    format: request.schema && !tools ? simplifySchema(request.schema) : undefined,
    stream: true,
    // Otherwise Ollama makes room by forgetting: the front of a long prompt, and the prompt itself during a long reply.
    truncate: false,
    shift: false,
    options: { num_ctx: window, temperature: request.temperature, num_predict: request.maxTokens ?? window },
  };
}

function wireMessage(message: Message): Record<string, unknown> {
  const common = { role: message.role, content: message.text };
  if (message.role === 'tool') return { ...common, tool_name: message.name, tool_call_id: message.callId };
  if (message.role !== 'assistant') return common;
  return {
    ...common,
    thinking: record(message.opaque).ollama,
    tool_calls: message.toolCalls?.map(({ id, ...call }) => ({ id, function: call })),
  };
}

async function readChat(response: HttpResponse, from: string): Promise<RawReply | Failure> {
  const reply: RawReply = { text: '', calls: [], cutOff: false };
  let thinking = '';
  let failure: Failure | undefined;
  let done = false;
  const runsAway = watchForRunaway();
  const add = (line: string) => {
    if (line.trim() === '') return;
    const chunk = parseJson(line);
    if (!isRecord(chunk)) throw new TransientError(`The reply from ${from} was damaged.`);
    failure ??= failureIn(chunk);
    const message = record(chunk.message);
    reply.text += string(message.content);
    thinking += string(message.thinking);
    for (const call of records(message.tool_calls)) {
      const { name, arguments: value } = record(call.function);
      reply.calls.push({ id: string(call.id), name: string(name), arguments: value });
    }
    if (runsAway(string(message.content) || string(message.thinking))) reply.cutOff = done = true;
    if (chunk.done !== true) return;
    done = true;
    reply.cutOff = chunk.done_reason === 'length';
    const input = count(chunk.prompt_eval_count);
    const cached = count(chunk.prompt_eval_cached_count);
    if (input) reply.usage = { input, output: count(chunk.eval_count) ?? 0, ...(cached ? { cached } : {}) };
  };

  let rest = '';
  await response.read((text) => {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    lines.forEach(add);
    return done || failure !== undefined;
  });
  add(rest);
  if (failure) return failure;
  if (!done) throw new TransientError(`The reply from ${from} ended early.`);
  return thinking ? { ...reply, reasoned: true, opaque: { ollama: thinking } } : reply;
}

/** Older servers ignore `truncate`. They cut a prompt down to the window, or drop its early messages whole. */
function assertWholePrompt({ messages }: ModelRequest, { usage }: RawReply, model: string, window: number): void {
  if (!usage) return;
  const characters = messages.reduce((sum, { text }) => sum + text.replace(/(\W)\1+/g, '$1').length, 0);
  const dropped = characters > window * 2 && characters > usage.input * MOST_CHARACTERS_A_TOKEN;
  if (usage.input >= window - 1 || dropped) {
    throw new ModelError(`The prompt does not fit the ${window} tokens of ${model}: Ollama read only part of it.`, {
      window,
    });
  }
}
