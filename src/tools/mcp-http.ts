import { type FetchLike, isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Agent, fetch } from 'undici';
import type { McpServerConfig } from '../config/types.ts';
import { within } from './process-group.ts';

/** The code of the error that stands in for a reply whose stream broke. */
export const STREAM_LOST = -32_999;
const GOODBYE_MS = 1000;

export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #agent: Agent;

  constructor({ url = '', headers }: McpServerConfig, largestMessage: number) {
    // Node's own fetch gives up after five quiet minutes, whatever the tool's time limit.
    const agent = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: largestMessage });
    const patientFetch = (input: string | URL, init?: object) => fetch(input, { ...init, dispatcher: agent });
    super(new URL(url), { requestInit: { headers }, fetch: patientFetch as FetchLike });
    this.#agent = agent;
  }

  /** The SDK leaves a request waiting for its timeout when its stream breaks. After a real reply, it ignores this one. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: STREAM_LOST, message: 'the connection was lost' };
    return super.send(message, {
      ...options,
      onRequestStreamEnd: () => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error }),
    });
  }

  override async close(): Promise<void> {
    await within(
      GOODBYE_MS,
      this.terminateSession().catch(() => {}),
    );
    await super.close();
    await this.#agent.destroy();
  }
}
