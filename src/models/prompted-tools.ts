import { toolParameters } from './schema.ts';
import type { Message, ModelRequest, ToolSpec } from './types.ts';

/** Without it, a small model follows every result with another call. */
const AFTER_RESULTS = 'If you now have what you need, write your answer in plain words.';

/**
 * The same conversation for a model with no tool calling of its own: the tools are described in the system prompt, and
 * earlier calls and results become plain turns. The tags are those that most open models saw in training.
 */
export function withPromptedTools({ tools, ...request }: ModelRequest): ModelRequest {
  const messages: Message[] = [];
  const add = (role: 'system' | 'user' | 'assistant', text: string) => {
    const last = messages.at(-1);
    // Many templates insist that turns alternate.
    if (last?.role === role) last.text += `\n\n${text}`;
    else messages.push({ role, text });
  };
  for (const message of request.messages) if (message.role === 'system') add('system', message.text);
  if (tools?.length) add('system', instructions(tools));
  for (const [position, message] of request.messages.entries()) {
    if (message.role === 'user') add('user', message.text);
    else if (message.role === 'tool') {
      add('user', `Result of ${message.name}:\n<tool_response>\n${message.text}\n</tool_response>`);
      if (tools?.length && request.messages[position + 1]?.role !== 'tool') add('user', AFTER_RESULTS);
    } else if (message.role === 'assistant') {
      const calls = (message.toolCalls ?? []).map(
        (call) => `<tool_call>${JSON.stringify({ name: call.name, arguments: call.arguments })}</tool_call>`,
      );
      add('assistant', [message.text, ...calls].filter(Boolean).join('\n'));
    }
  }
  return { ...request, messages, schema: tools?.length ? undefined : request.schema };
}

function instructions(tools: ToolSpec[]): string {
  const described = tools.map((tool) =>
    JSON.stringify({ name: tool.name, description: tool.description, parameters: toolParameters(tool) }),
  );
  return [
    'You can call these tools:',
    `<tools>\n${described.join('\n')}\n</tools>`,
    'To call a tool, reply in exactly this form, one line for each call, and then stop:',
    '<tool_call>{"name": "the tool", "arguments": {"a parameter": "its value"}}</tool_call>',
    'The results come in the next message. Never make up a result. Once you have what you need, answer in plain text.',
  ].join('\n');
}
