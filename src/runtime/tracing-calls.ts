import type { ModelStep } from '../agent/agent.ts';
import type { ToolStep } from '../agent/tool-calls.ts';
import { transcriptOf } from '../agent/transcript.ts';
import type { JobRecord, RunEvent } from '../journal/events.ts';
import type { Step } from '../journal/types.ts';

export type ModelCall = Extract<RunEvent, { type: 'model_call' }>;
export type ToolCall = Extract<RunEvent, { type: 'tool_ended' }>;

/** What a span says, in the words of the GenAI semantic conventions. */
export interface Description {
  name: string;
  /** The work was done by another process. */
  remote?: boolean;
  attributes: Record<string, unknown>;
  error?: { type: string; message?: string };
}

/** Where the conventions' name for a provider is not Weir's. */
const PROVIDERS = new Map([
  ['google', 'gcp.gemini'],
  ['openai-compatible', 'openai'],
  ['amazon-bedrock', 'aws.bedrock'],
  ['azure', 'azure.ai.openai'],
  ['xai', 'x_ai'],
]);

const LONGEST_TEXT = 64_000;

export function shortened(text: string): string {
  return text.length > LONGEST_TEXT
    ? `${text.slice(0, LONGEST_TEXT)}… [${text.length - LONGEST_TEXT} more characters]`
    : text;
}

const textPart = (text: string) => ({ type: 'text', content: shortened(text) });

export const message = (role: string, text: string) => ({ role, parts: [textPart(text)] });

/**
 * @param named Whether the model's name may be told.
 * @param providers The config's, which Weir puts before the name that the server knows a model by.
 */
export function describeModelCall(call: ModelCall, named: boolean, providers: string[]): Description {
  const { provider, usage, role, cost, error } = call;
  const prefix = [provider, ...providers].find((name) => call.model.startsWith(`${name}/`));
  const model = named ? call.model.slice(prefix ? prefix.length + 1 : 0) : undefined;
  const answered = error === undefined;
  return {
    name: model ? `chat ${model}` : 'chat',
    remote: provider !== 'embedded' && provider !== 'custom',
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': PROVIDERS.get(provider) ?? provider,
      'gen_ai.request.model': model,
      'gen_ai.usage.input_tokens': answered ? usage.input : undefined,
      'gen_ai.usage.output_tokens': answered ? usage.output : undefined,
      'gen_ai.usage.cache_read.input_tokens': usage.cached || undefined,
      'weir.call.role': role,
      'weir.cost.usd': cost,
    },
    error: answered ? undefined : { type: 'model_error' },
  };
}

/** @param named Whether the tool's name may be told. */
export function describeToolCall({ tool, error, cached }: ToolCall, named: boolean): Description {
  const name = named ? tool.slice(0, 64) : '(withheld)';
  return {
    name: `execute_tool ${name}`,
    attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name, 'weir.tool.cached': cached },
    error: error === undefined ? undefined : { type: 'tool_error' },
  };
}

/** Adds what was said in a call. A model call shows the messages that are new since its conversation's last one. */
export function addContent(
  { attributes, error }: Description,
  step: Step<ModelStep | ToolStep>,
  records: ReadonlyMap<string, JobRecord>,
): void {
  const { result } = step;
  if (result.type === 'tool') {
    const written = JSON.stringify(result.arguments);
    attributes['gen_ai.tool.call.arguments'] = written.length > LONGEST_TEXT ? shortened(written) : result.arguments;
    if (error) error.message = shortened(result.result.text);
    else attributes['gen_ai.tool.call.result'] = shortened(result.result.text);
    return;
  }
  const said = transcriptOf([step], records);
  const reply = said.pop()?.text ?? '';
  if (said.length > 0) attributes['gen_ai.input.messages'] = said.map(({ role, text }) => message(role, text));
  if (error) error.message = shortened(reply);
  else {
    const calls = (result.reply?.toolCalls ?? []).map(({ id, name }) => ({ type: 'tool_call', id, name }));
    attributes['gen_ai.output.messages'] = [
      { role: 'assistant', parts: [...(reply ? [textPart(reply)] : []), ...calls] },
    ];
  }
}
