import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { messageOf, WeirError } from '../base/errors.ts';
import { packageVersion } from '../base/package.ts';
import { excerpt } from '../base/text.ts';
import type { Environment } from '../config/folders.ts';
import type { Limits, McpServerConfig } from '../config/types.ts';
import { GroupTransport } from './mcp-stdio.ts';
import type { McpToolListing } from './types.ts';
import { errorCode } from './workspace-path.ts';

const LARGEST_MESSAGE = 32 * 1024 * 1024;
const MOST_PAGES = 1000;
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

export type Timeouts = Pick<Limits, 'tool_idle_timeout' | 'tool_timeout'>;

/**
 * What an error says about the call.
 * - `expired`: the server no longer knows the session, and did nothing.
 * - `rejected`: it would not take the arguments. `failed`: it never got the call, or answered with an error.
 * - `unsure`: the call may have been carried out.
 */
export type Failure = { kind: 'expired' | 'rejected' | 'failed' | 'unsure'; reason: string };

/** One session with one server. It is not reopened: a new one takes its place. */
export class Connection {
  /** False once new calls should go to another connection. */
  usable = true;
  #client?: Client;
  #transport?: GroupTransport | import('./mcp-http.ts').HttpTransport;
  #streamLost?: number;
  #closing?: Promise<void>;

  constructor(
    private readonly name: string,
    private readonly server: McpServerConfig,
    private readonly timeouts: Timeouts,
    private readonly env: Environment,
  ) {}

  /** Throws a `setup` error, leaving nothing running. */
  async open(): Promise<void> {
    try {
      // Most servers speak the revisions that begin with `initialize`, and some exit on anything else.
      await this.#connect('legacy').catch(async (error: unknown) => {
        const declined = error instanceof ProtocolError || (error instanceof SdkHttpError && error.status === 400);
        if (!declined) throw error;
        await this.#transport?.close();
        await this.#connect('auto');
      });
    } catch (error) {
      const { reason } = this.failure(error);
      await this.close();
      const stderr = this.#transport instanceof GroupTransport ? this.#transport.stderr.trim() : '';
      const what = this.server.command ? 'started' : 'reached';
      const message = `The MCP server ${this.name} could not be ${what}: ${reason}. Check it and its settings.`;
      throw new WeirError('setup', this.#withoutSecrets(stderr ? `${message} It wrote:\n${stderr}` : message));
    }
  }

  async #connect(mode: 'legacy' | 'auto'): Promise<void> {
    const http = this.server.command ? undefined : await import('./mcp-http.ts');
    if (this.#closing) throw new Error('it was closed');
    this.#streamLost = http?.STREAM_LOST;
    this.#transport = http
      ? new http.HttpTransport(this.server, LARGEST_MESSAGE)
      : new GroupTransport(this.server, this.env, LARGEST_MESSAGE);
    const client = new Client({ name: 'weir', version: packageVersion() }, { versionNegotiation: { mode } });
    await client.connect(this.#transport, { timeout: this.#idleMs });
    client.onclose = () => {
      this.usable = false;
    };
    this.#client = client;
  }

  get #idleMs(): number {
    return milliseconds(this.timeouts.tool_idle_timeout);
  }

  /** Follows the cursor until it ends or comes round again. Of two tools with one name, the first stands. */
  async list(): Promise<McpToolListing[]> {
    if (!this.#client?.getServerCapabilities()?.tools) return [];
    const tools = new Map<string, McpToolListing>();
    const cursors = new Set<string | undefined>();
    for (let cursor: string | undefined; !cursors.has(cursor); ) {
      if (cursors.add(cursor).size > MOST_PAGES) throw new Error(`its list of tools has over ${MOST_PAGES} pages`);
      const params = cursor === undefined ? {} : { cursor };
      const page = await this.#client.request({ method: 'tools/list', params }, { timeout: this.#idleMs });
      for (const tool of page.tools) if (!tools.has(tool.name)) tools.set(tool.name, listing(tool));
      cursor = page.nextCursor || undefined;
    }
    return [...tools.values()];
  }

  async call(tool: McpToolListing, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    if (!this.#client) throw new Error('it is not connected');
    // The SDK's own total limit is looked at only when progress arrives.
    const stop = new AbortController();
    const abort = () => stop.abort(new SdkError(SdkErrorCode.ConnectionClosed, 'the call was cancelled'));
    const overdue = `it took more than ${this.timeouts.tool_timeout} s (limits.tool_timeout)`;
    const timer = setTimeout(
      () => stop.abort(new SdkError(SdkErrorCode.ConnectionClosed, overdue)),
      milliseconds(this.timeouts.tool_timeout),
    );
    signal.addEventListener('abort', abort);
    try {
      return await this.#client.callTool(
        { name: tool.name, arguments: args },
        {
          signal: stop.signal,
          timeout: this.#idleMs,
          resetTimeoutOnProgress: true,
          // A server sends progress only when asked.
          onprogress: () => {},
          // With no output schema: a change that was made must not be reported as an error for the shape of its reply.
          toolDefinition: { name: tool.name, inputSchema: tool.parameters as ListedTool['inputSchema'] },
        },
      );
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }

  failure(error: unknown): Failure {
    const { kind, reason } = this.#classify(error);
    return { kind, reason: excerpt(this.#withoutSecrets(reason), 1000) };
  }

  #classify(error: unknown): Failure {
    const transport = this.#transport;
    if (error instanceof SdkHttpError) {
      const { status } = error;
      const reason = `it answered HTTP ${status} (${excerpt(error.message, 4000)})`;
      // The protocol says 404 for a session that is gone; servers copied from its examples say 400.
      const gone = status === 404 || (status === 400 && /session|not initialized/i.test(error.message));
      if (gone && transport && 'sessionId' in transport && transport.sessionId) return { kind: 'expired', reason };
      return { kind: status >= 500 ? 'unsure' : 'failed', reason };
    }
    if (error instanceof ProtocolError) {
      if (error.code === this.#streamLost) return { kind: 'unsure', reason: 'the connection was lost' };
      return { kind: error.code === ProtocolErrorCode.InvalidParams ? 'rejected' : 'failed', reason: error.message };
    }
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      const reason = `it was silent for ${this.timeouts.tool_idle_timeout} s (limits.tool_idle_timeout)`;
      return { kind: 'unsure', reason };
    }
    if (transport instanceof GroupTransport && transport.ending) return { kind: 'unsure', reason: transport.ending };
    if (errorCode(error) === 'ENOENT') {
      const { command, cwd } = this.server;
      return { kind: 'failed', reason: `the program ${command}${cwd ? ` or the folder ${cwd}` : ''} was not found` };
    }
    const cause = (error instanceof Error && error.cause) || error;
    const code = errorCode(cause) ?? '';
    return { kind: NEVER_CONNECTED.test(code) ? 'failed' : 'unsure', reason: messageOf(cause) || code };
  }

  /** Errors are stored with a run and shown to models, and servers repeat the key that they did not like. */
  #withoutSecrets(text: string): string {
    return Object.values({ ...this.server.env, ...this.server.headers })
      .map((value) => value.replace(/^(Bearer|Basic|Token) /i, ''))
      .filter((value) => value.length >= 8)
      .reduce((rest, value) => rest.replaceAll(value, '[hidden]'), text);
  }

  close(): Promise<void> {
    this.usable = false;
    this.#closing ??= Promise.resolve(this.#transport?.close());
    return this.#closing;
  }
}

function milliseconds(seconds: number): number {
  return Math.min(seconds * 1000, 2 ** 31 - 1);
}

function listing({ name, title, description, inputSchema, annotations }: ListedTool): McpToolListing {
  return {
    name,
    description: description ?? title ?? '',
    parameters: inputSchema,
    readOnly: annotations?.readOnlyHint === true,
    idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
  };
}
