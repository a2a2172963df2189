import { tmpdir } from 'node:os';
import { onTestFinished } from 'vitest';
import { createModels } from '../../src/models/registry.ts';
import { startHttpServer, startModelServer } from '../support/model-server.js';

export const never = new AbortController().signal;
export const hello = { messages: [{ role: 'user', text: 'Hello' }] };
export const readFile = {
  name: 'file_read',
  description: 'Reads a file.',
  parameters: {
    type: 'object',
    properties: { path: { type: 'string' }, limit: { type: 'integer' } },
    required: ['path'],
  },
};
export const withTools = { ...hello, tools: [readFile] };

/** A registry that sees none of this machine's environment, and closes with the test. */
export function registry({ providers = {}, models = {}, limits, ...options } = {}) {
  const config = { providers, models, limits: { model_first_byte_timeout: 60, model_idle_timeout: 60, ...limits } };
  const made = createModels({ config, home: tmpdir(), env: {}, ...options });
  onTestFinished(() => made.close());
  return made;
}

export async function modelServer(handler, options) {
  const server = await startModelServer(handler, options);
  onTestFinished(server.close);
  return server;
}

export async function httpServer(handle) {
  const server = await startHttpServer(handle);
  onTestFinished(server.close);
  return server;
}

/** A model on a server that gives these replies in turn, and repeats the last. A function is a handler. */
export async function served(replies, { server: serverOptions, ...options } = {}) {
  const script = [replies].flat();
  const server = await modelServer((...given) => {
    const reply = script.length > 1 ? script.shift() : script[0];
    return typeof reply === 'function' ? reply(...given) : reply;
  }, serverOptions);
  const model = await registry({ baseUrl: server.url, ...options }).resolve({});
  return { server, model, ask: (request = hello, signal = never) => model.generate(request, signal) };
}

/** The URL of a server that this test started and then stopped. */
export async function stoppedOrigin() {
  const server = await startHttpServer(() => {});
  await server.close();
  return server.origin;
}
