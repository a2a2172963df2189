import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { commandLine, WEIR } from '../support/command.js';
import { taskOf } from '../support/runs.js';

export const flowOf = (tasks, fields = {}) => ({ kind: 'dag', name: 'job', tasks, ...fields });

export const promptOf = ({ messages }) => messages.map(({ content }) => content).join('\n\n');
export const askedTask = (body) => taskOf({ prompt: promptOf(body) });
export const toolResults = ({ messages }) =>
  messages.filter(({ role }) => role === 'tool').map(({ content }) => content);

/** The real client, on a `weir mcp` that it starts in `place`. `call` adds the result's `text` and `report`. */
export async function connect(place, args, clientOptions) {
  const client = new Client({ name: 'test', version: '1.0.0' }, clientOptions);
  const { cwd, env } = place;
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [WEIR, 'mcp', ...args], cwd, env }));
  onTestFinished(() => client.close());
  return {
    client,
    tools: async () => Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool])),
    async call(name, given = {}, options = {}) {
      const result = await client.callTool({ name, arguments: given }, options);
      return { ...result, text: result.content.map(({ text }) => text).join('\n'), report: result.structuredContent };
    },
  };
}

/** A place for the command, with a client connected to a server of `flow`. */
export async function serving(flow, { args = [], files, clientOptions, ...options } = {}) {
  const place = await commandLine({ model: () => 'ok', ...options, files: { 'job.yaml': flow, ...files } });
  const asked = () => place.server.requests.map(askedTask);
  return { ...place, place, asked, ...(await connect(place, ['job.yaml', ...args], clientOptions)) };
}
