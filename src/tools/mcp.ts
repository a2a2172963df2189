import { messageOf, WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';
import type { Environment } from '../config/folders.ts';
import type { Config, McpServerConfig } from '../config/types.ts';
import type { Connection, Failure, Timeouts } from './mcp-connection.ts';
import { toolResult } from './mcp-result.ts';
import type { McpServers } from './types.ts';

interface Session {
  connection: Connection;
  opened: Promise<void>;
  users: number;
}

/** Nothing is loaded or started until a server is first used. */
export function createMcpServers(
  config: Pick<Config, 'mcp_servers'> & { limits: Timeouts },
  env: Environment = process.env,
): McpServers {
  const current = new Map<string, Session>();
  /** Also those that were replaced while calls were still running on them. */
  const unclosed = new Set<Connection>();
  let closed = false;

  async function join(server: string): Promise<Session> {
    const settings = settingsOf(server, config.mcp_servers);
    const { Connection } = await import('./mcp-connection.ts');
    if (closed) throw new WeirError('setup', `The MCP server ${shown(server)} has been closed.`);
    let session = current.get(server);
    if (!session?.connection.usable) {
      const connection = new Connection(shown(server), settings, config.limits, env);
      session = { connection, opened: connection.open(), users: 0 };
      current.set(server, session);
      unclosed.add(connection);
    }
    session.users++;
    return session;
  }

  function leave(session: Session): void {
    const { connection } = session;
    if (--session.users === 0 && !connection.usable) void connection.close().then(() => unclosed.delete(connection));
  }

  /** The one retry is for an expired session, where the server has said that it did nothing. */
  async function use<T>(
    server: string,
    work: (connection: Connection) => Promise<T>,
    signal?: AbortSignal,
    retry = true,
  ): Promise<{ value: T } | Failure> {
    const session = await join(server);
    try {
      await unlessAborted(session.opened, signal);
      return { value: await work(session.connection) };
    } catch (error) {
      if (error instanceof WeirError || (signal?.aborted && error === signal.reason)) throw error;
      const failure = session.connection.failure(error);
      if (failure.kind !== 'expired') return failure;
      session.connection.usable = false;
      return retry ? use(server, work, signal, false) : failure;
    } finally {
      leave(session);
    }
  }

  return {
    async list(server) {
      const outcome = await use(server, (connection) => connection.list());
      if ('value' in outcome) return outcome.value;
      throw new WeirError('setup', `The MCP server ${shown(server)} did not list its tools: ${outcome.reason}.`);
    },

    async call(server, tool, args, signal) {
      const outcome = await use(server, (connection) => connection.call(tool, args, signal), signal).catch(
        (error: unknown): Failure => {
          signal.throwIfAborted();
          return { kind: 'failed', reason: messageOf(error).split('\n')[0] ?? '' };
        },
      );
      if ('value' in outcome) return toolResult(outcome.value);
      if (outcome.kind === 'unsure' && !tool.readOnly) {
        return { text: `${tool.name} may or may not have been carried out: ${outcome.reason}.`, error: 'unknown' };
      }
      signal.throwIfAborted();
      return {
        text: `${tool.name} failed: ${outcome.reason}`,
        error: outcome.kind === 'rejected' ? 'mistake' : 'fault',
      };
    },

    async close() {
      closed = true;
      await Promise.all([...unclosed].map((connection) => connection.close()));
    },
  };
}

function settingsOf(server: string, known: Config['mcp_servers']): McpServerConfig {
  const settings = Object.hasOwn(known, server) ? known[server] : undefined;
  // Copying reads every field, which throws for one whose ${VAR} is not set.
  if (settings) return { ...settings };
  if (/^https?:\/\//i.test(server) && URL.canParse(server)) return { url: server };
  const likely = nearest(server, Object.keys(known));
  const hint = likely ? `Did you mean "${likely}"?` : 'Add it under "mcp_servers" in the config.';
  throw new WeirError('setup', `There is no MCP server "${server}". ${hint}`);
}

/** A URL's query and user part can hold a key. */
function shown(server: string): string {
  if (!/^https?:/i.test(server) || !URL.canParse(server)) return `"${server}"`;
  const { origin, pathname } = new URL(server);
  return origin + pathname;
}

/** Others may be waiting for the same start, so it carries on. */
function unlessAborted(work: Promise<void>, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
