import { estimateTokens } from './base/text.ts';
import type { Model, ModelReply, ModelRequest } from './models/types.ts';

/** What a scripted model answers: text, tool calls, or a JSON value as `json`. A thrown error is a model error. */
export type ScriptedReply =
  | string
  | {
      text?: string;
      json?: unknown;
      toolCalls?: { name: string; arguments?: Record<string, unknown> }[];
      usage?: ModelReply['usage'];
      defect?: ModelReply['defect'];
    };

/** A request, with the parts that tests look at most. */
export interface ScriptedRequest extends ModelRequest {
  /** The text of all its messages. */
  prompt: string;
  /** The tool results in it, oldest first. */
  results: string[];
  signal: AbortSignal;
}

export type Script = ScriptedReply[] | ((request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>);

export interface ScriptedModel extends Model {
  /** Every request so far. */
  readonly requests: ScriptedRequest[];
}

/** A model for tests. It answers with a function of the request, or from a list in order. */
export function scriptedModel(script: Script, settings: Partial<Omit<Model, 'generate'>> = {}): ScriptedModel {
  const requests: ScriptedRequest[] = [];
  return {
    name: 'scripted',
    ...settings,
    requests,
    async generate(request, signal) {
      const prompt = request.messages.map(({ text }) => text).join('\n\n');
      const results = request.messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
      const asked = { ...request, prompt, results, signal };
      const number = requests.push(asked);
      const scripted = Array.isArray(script) ? script[number - 1] : await abortable(script(asked), signal);
      if (scripted === undefined) throw new Error(`The scripted model has no reply for request ${number}.`);
      const reply = typeof scripted === 'string' ? { text: scripted } : scripted;
      const { toolCalls = [], defect, json } = reply;
      const text = reply.text ?? (json === undefined ? '' : JSON.stringify(json));
      return {
        text,
        toolCalls: toolCalls.map((call, index) => ({ id: `call_${number}_${index}`, arguments: {}, ...call })),
        defect,
        usage: reply.usage ?? { input: estimateTokens(prompt), output: estimateTokens(text) },
      };
    },
  };
}

/** A script that never answers still lets its run be interrupted. */
function abortable<T>(reply: T | Promise<T>, signal: AbortSignal): T | Promise<T> {
  if (!(reply instanceof Promise)) return reply;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    reply.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
  });
}
