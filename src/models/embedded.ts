import { availableParallelism, totalmem } from 'node:os';
import type { ChatHistoryItem, Llama, LlamaChat, LlamaContext } from 'node-llama-cpp';
import { messageOf, WeirError } from '../base/errors.ts';
import type { Backend, RawReply, Surroundings, Target } from './backend.ts';
import { DEFAULT_EMBEDDED, fetchModelFile, loadLibrary } from './embedded-files.ts';
import { RefusedError } from './faults.ts';
import { grammarFor } from './grammar.ts';
import { createLane } from './lane.ts';
import { watchForRunaway } from './runaway.ts';
import { simplifySchema } from './schema.ts';
import { type Message, ModelError, type ModelRequest } from './types.ts';

const DEFAULT_WINDOW = 16_384;
/** The library's default is 0, at which small models loop and every retry repeats the mistake. */
const DEFAULT_TEMPERATURE = 0.7;
/** Kept free, so that the library never makes room by dropping part of the prompt. */
const MARGIN = 8;

/** A GGUF model in this process. Tools are described in the prompt, and a schema becomes a grammar. */
export async function connectEmbedded(target: Target, around: Surroundings): Promise<Backend> {
  const library = await loadLibrary();
  const name = target.model ?? DEFAULT_EMBEDDED;
  const modelPath = await fetchModelFile(library, name, around);
  // Each slot has a cache of its own, which for the default model is as large as the weights.
  const slots = target.provider.concurrency ?? (totalmem() > 12 * 2 ** 30 ? 2 : 1);

  let llama: Llama | undefined;
  let context: LlamaContext;
  try {
    llama = await library.getLlama({ logLevel: library.LlamaLogLevel.disabled, build: 'never', progressLogs: false });
    // The library starts four threads at least. They spin while they wait, so more threads than cores is far slower.
    llama.maxThreads = Math.min(llama.cpuMathCores, availableParallelism());
    const model = await llama.loadModel({ modelPath, loadSignal: around.closing });
    const contextSize = target.contextWindow
      ? Math.min(target.contextWindow, model.trainContextSize)
      : { max: DEFAULT_WINDOW };
    context = await model.createContext({ sequences: slots, contextSize });
  } catch (error) {
    await llama?.dispose();
    throw new WeirError('setup', `Could not load the model ${modelPath}: ${messageOf(error)}`);
  }
  const engine = llama;
  const idle = Array.from({ length: slots }, () => new library.LlamaChat({ contextSequence: context.getSequence() }));
  const { chatWrapper } = idle[0] as LlamaChat;
  const window = context.contextSize;
  // The run's own lane may be wider than the sequences that there is memory for.
  const sequences = createLane(slots);
  let order = 0;

  async function call(request: ModelRequest, signal: AbortSignal): Promise<RawReply> {
    const history = [...request.messages.map(historyItem), { type: 'model', response: [] } satisfies ChatHistoryItem];
    const prompt = chatWrapper
      .generateContextState({ chatHistory: history })
      .contextText.tokenize(context.model.tokenizer);
    const room = window - prompt.length - MARGIN;
    if (room <= 0) {
      throw new ModelError(`The prompt of ${prompt.length} tokens does not fit the ${window} tokens of ${name}.`, {
        window,
        prompt: prompt.length,
      });
    }
    const grammar =
      request.schema &&
      (await engine.createGrammar({ grammar: grammarFor(simplifySchema(request.schema)) }).catch(() => {
        throw new RefusedError('The schema cannot be made into a grammar.', 'grammar');
      }));

    const release = await sequences.acquire({ priority: 0, order: order++, model: name }, signal);
    const shared = (chat: LlamaChat) => chat.sequence.compareContextTokens(prompt).firstDifferentIndex;
    const chat = idle.sort((a, b) => shared(a) - shared(b)).pop() as LlamaChat;
    const cached = shared(chat);
    const before = chat.sequence.tokenMeter.usedOutputTokens;
    const runsAway = watchForRunaway();
    const looping = new AbortController();
    try {
      const { response, metadata } = await chat.generateResponse(history, {
        signal: AbortSignal.any([signal, around.closing, looping.signal]),
        stopOnAbortSignal: true,
        onResponseChunk: ({ text }) => runsAway(text) && looping.abort(),
        grammar,
        maxTokens: Math.min(request.maxTokens ?? room, room),
        temperature: request.temperature ?? DEFAULT_TEMPERATURE,
        // A penalty on repetition corrupts the paths and names that a model has to copy.
        repeatPenalty: false,
      });
      signal.throwIfAborted();
      around.closing.throwIfAborted();
      const output = chat.sequence.tokenMeter.usedOutputTokens - before;
      const usage = { input: prompt.length, output, cached };
      return {
        text: response,
        calls: [],
        cutOff: looping.signal.aborted || metadata.stopReason === 'maxTokens',
        usage,
      };
    } catch (error) {
      throw new ModelError(`The embedded model failed: ${messageOf(error)}`);
    } finally {
      idle.push(chat);
      release();
    }
  }

  return {
    provider: 'embedded',
    model: name,
    hosted: false,
    endpoint: `embedded:${modelPath}`,
    slots,
    contextWindow: window,
    nativeTools: false,
    call,
    close: () => engine.dispose(),
  };
}

function historyItem({ role, text }: Message): ChatHistoryItem {
  if (role === 'assistant') return { type: 'model', response: [text] };
  return role === 'system' ? { type: 'system', text } : { type: 'user', text };
}
