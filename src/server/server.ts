import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { type ErrorCode, messageOf, WeirError } from '../base/errors.ts';
import type { Runner } from '../runtime/runner.ts';
import { api } from './api.ts';
import { Desk } from './desk.ts';
import { needsToken, sameOriginOnly } from './guard.ts';
import { type PageFiles, readPage } from './page-files.ts';

export interface ServerOptions {
  /** Its journal is the one shown, and its options hold for every run that the page starts. It is left open. */
  runner: Runner;
  /** A free one by default. */
  port?: number;
  /** Where flow files are looked for, and relative paths start. The current folder by default. */
  folder?: string;
  page?: PageFiles;
  /** Told of an error that no request is waiting to hear of. */
  onError?(error: unknown): void;
}

export interface PageServer {
  /** Holds the token. */
  url: string;
  /** Stops the runs that the page started, so that they can be resumed. */
  close(): Promise<void>;
}

const HTTP_STATUS = { input: 400, conflict: 409, setup: 503, storage: 500 } as const satisfies Record<
  ErrorCode,
  number
>;

/** Serves the page and its API on loopback. */
export async function startServer(options: ServerOptions): Promise<PageServer> {
  const { port = 0, folder = process.cwd(), onError } = options;
  const token = randomBytes(24).toString('base64url');
  const page = options.page ?? (await readPage());
  const desk = await Desk.open(options.runner, folder, onError);

  const app = new Hono()
    .use(sameOriginOnly)
    .get('/', (context) => context.html(page.html))
    .get('/page.js', (context) => context.body(page.script, 200, { 'Content-Type': 'text/javascript; charset=utf-8' }))
    .get('/page.css', (context) => context.body(page.style, 200, { 'Content-Type': 'text/css; charset=utf-8' }))
    .use(needsToken(token))
    .route('/api', api(desk, page))
    .notFound((context) => context.json({ error: 'There is nothing at this address.' }, 404))
    .onError((error, context) => {
      if (error instanceof WeirError) return context.json({ error: error.message }, HTTP_STATUS[error.code]);
      onError?.(error);
      return context.json({ error: messageOf(error) }, 500);
    });

  // Model providers in this process use the same Request and Response classes, so those stay as they are.
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (cause) {
    const message = `Cannot listen on port ${port} (${messageOf(cause)}). Choose another with --port, or leave it out.`;
    throw new WeirError('input', message, { cause });
  }
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, desk.close()]);
    },
  };
}
