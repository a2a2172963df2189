import type { Agent, IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { urlToHttpOptions } from 'node:url';
import type { Dispatcher } from 'undici';
import { messageOf, WeirError } from '../base/errors.ts';
import type { Limits } from '../config/types.ts';
import { onAbort } from './abort.ts';
import { TransientError, UnreachableError } from './faults.ts';
import { ModelError } from './types.ts';

// From Node 22 on, importing this module loads undici as well.
const http = process.getBuiltinModule('node:http');

export interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  /** Makes it a POST. */
  body?: string;
}

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** Must be called once. Hands over the body as it arrives, until it ends or `onText` returns true. */
  read(onText: (text: string) => boolean | undefined): Promise<void>;
}

interface Incoming {
  statusCode?: number;
  headers: IncomingHttpHeaders;
  body: Readable;
}

/**
 * Lets the exchange be cut at whatever stage it has reached. It holds the stage and not a callback: V8 puts a function
 * that is assigned to a property in the old heap, where it would keep each finished call until a full collection.
 */
interface Line {
  stage?: { destroy(error: Error): unknown };
}

const CONNECT_MS = 15_000;
const LARGEST_BODY = 256 * 2 ** 20;
const MOST_REDIRECTS = 3;
/** A connection that was made and then lost. Any other failure to send means that the server cannot be reached. */
const DROPPED = ['ECONNRESET', 'EPIPE', 'EAI_AGAIN', 'UND_ERR_SOCKET'];
/** Idle sockets close before the five seconds after which many servers close them. */
const POOL = { keepAlive: true, timeout: 4000 };

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname);
}

export async function textOf(response: HttpResponse): Promise<string> {
  let body = '';
  await response.read((text) => {
    body += text;
    return false;
  });
  return body;
}

/**
 * Keep-alive HTTP with Weir's own time limits. It stands on node:http, which loads in a twentieth of the time that
 * undici takes; undici is loaded only to go through a proxy.
 */
export class Http {
  readonly #plain = new http.Agent(POOL);
  #secure?: Promise<Agent>;
  #proxy?: Promise<Dispatcher>;

  constructor(
    private readonly limits: Pick<Limits, 'model_first_byte_timeout' | 'model_idle_timeout'>,
    private readonly env: Record<string, string | undefined>,
  ) {}

  /** Follows a redirect only within the origin, so that neither key nor prompt goes anywhere else. */
  async send(request: HttpRequest, signal: AbortSignal, redirects = 0): Promise<HttpResponse> {
    const response = await this.#exchange(request, signal);
    const { location } = response.headers;
    if (response.status < 300 || response.status >= 400 || !location) return response;
    await textOf(response);
    const url = URL.canParse(location, request.url.href) ? new URL(location, request.url) : undefined;
    if (url?.origin === request.url.origin && redirects < MOST_REDIRECTS) {
      return this.send({ ...request, url }, signal, redirects + 1);
    }
    throw new WeirError(
      'setup',
      `${request.url.origin} redirects to ${url?.origin ?? 'a malformed address'}, and Weir did not follow. ` +
        'If that is the right server, give its URL.',
    );
  }

  async close(): Promise<void> {
    this.#plain.destroy();
    (await this.#secure)?.destroy();
    await (await this.#proxy)?.destroy();
  }

  async #exchange(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    const { origin } = request.url;
    const carrier = await this.#carrier(request.url);
    signal.throwIfAborted();

    const line: Line = {};
    let verdict: { reason: unknown } | undefined;
    const stop = (reason: unknown) => {
      verdict ??= { reason };
      line.stage?.destroy(new Error('stopped'));
    };
    const deadline = (limit: keyof typeof this.limits) =>
      setTimeout(
        () => stop(new ModelError(`${origin} sent nothing for ${this.limits[limit]} s (limits.${limit}).`)),
        Math.min(this.limits[limit] * 1000, 2 ** 31 - 1),
      );
    let timer = deadline('model_first_byte_timeout');
    const stopWatching = onAbort(signal, () => stop(signal.reason));
    const finish = () => {
      clearTimeout(timer);
      stopWatching();
    };

    let incoming: Incoming;
    try {
      incoming = await (carrier instanceof http.Agent
        ? direct(request, carrier, line)
        : proxied(request, carrier, line));
    } catch (error) {
      finish();
      throw verdict ? verdict.reason : unsent(error, origin);
    }
    const { body } = incoming;
    line.stage = body;

    const read: HttpResponse['read'] = (onText) =>
      new Promise((resolve, reject) => {
        const decoder = new StringDecoder();
        let size = 0;
        let satisfied = false;
        body.on('data', (chunk: Buffer) => {
          if (satisfied) return;
          if (size === 0) {
            clearTimeout(timer);
            timer = deadline('model_idle_timeout');
          } else timer.refresh();
          size += chunk.length;
          try {
            if (size > LARGEST_BODY) throw new ModelError(`${origin} sent over 256 MB in one reply.`);
            satisfied = onText(decoder.write(chunk)) === true;
          } catch (error) {
            stop(error);
          }
          // The end of the body is usually in the same packet, and waiting for it frees the socket for the next call.
          if (satisfied) {
            clearTimeout(timer);
            timer = setTimeout(() => body.destroy(), 100);
          }
        });
        const settle = () => {
          finish();
          if (verdict) reject(verdict.reason);
          else if (satisfied || body.readableEnded) resolve();
          else reject(new TransientError(`The connection to ${origin} broke in the middle of a reply.`));
        };
        if (body.destroyed) settle();
        else body.on('close', settle);
      });
    // `read` reports a failure when the body closes.
    body.on('error', () => {});
    return { status: incoming.statusCode ?? 0, headers: incoming.headers, read };
  }

  #carrier(url: URL): Agent | Promise<Agent | Dispatcher> {
    if (!isLoopback(url)) {
      const setting = (name: string) => this.env[name] ?? this.env[name.toUpperCase()] ?? '';
      const proxy = {
        httpProxy: setting('http_proxy'),
        httpsProxy: setting('https_proxy'),
        noProxy: setting('no_proxy'),
      };
      if (proxy.httpProxy || proxy.httpsProxy) {
        this.#proxy ??= import('undici').then(({ EnvHttpProxyAgent }) => new EnvHttpProxyAgent(proxy));
        return this.#proxy;
      }
    }
    if (url.protocol === 'http:') return this.#plain;
    this.#secure ??= import('node:https').then((https) => new https.Agent(POOL));
    return this.#secure;
  }
}

function direct({ url, headers, body }: HttpRequest, agent: Agent, line: Line): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    // Given a URL, Node copies all its fields several times over, which slows every call.
    const { protocol, hostname, port, path, auth } = urlToHttpOptions(url);
    const method = body === undefined ? 'GET' : 'POST';
    const request = http.request({ protocol, hostname, port, path, auth, method, headers, agent }, (response) =>
      resolve({ statusCode: response.statusCode, headers: response.headers, body: response }),
    );
    line.stage = request;
    request.on('error', reject);
    request.on('socket', (socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(new Error('the connection timed out')), CONNECT_MS).unref();
      socket.once('connect', () => clearTimeout(timer));
    });
    // A text would be copied once to join it to the headers, and again to encode it.
    request.end(body && Buffer.from(body));
  });
}

function proxied({ url, headers, body }: HttpRequest, dispatcher: Dispatcher, line: Line): Promise<Incoming> {
  const controller = new AbortController();
  line.stage = { destroy: (error) => controller.abort(error) };
  const { auth } = urlToHttpOptions(url);
  return dispatcher.request({
    origin: url.origin,
    path: url.pathname + url.search,
    method: body === undefined ? 'GET' : 'POST',
    headers: auth ? { authorization: `Basic ${Buffer.from(auth).toString('base64')}`, ...headers } : headers,
    body,
    signal: controller.signal,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
}

function unsent(error: unknown, origin: string): Error {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (DROPPED.includes(code)) return new TransientError(`The connection to ${origin} broke (${code}).`);
  if (code === 'ERR_INVALID_CHAR') {
    return new WeirError('setup', `The key or a header for ${origin} has a character that HTTP does not allow.`);
  }
  return new UnreachableError(origin, code || messageOf(error));
}
