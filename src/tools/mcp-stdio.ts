import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { messageOf } from '../base/errors.ts';
import type { Environment } from '../config/folders.ts';
import type { McpServerConfig } from '../config/types.ts';
import { type ProcessGroup, safeEnvironment, startGroup, within } from './process-group.ts';

const STDERR_CHARS = 2000;
/** How long a server gets to finish by itself once its input is closed. */
const GOODBYE_MS = 500;

/** The SDK's own stdio transport signals only the process that it started, which leaves the server behind an `npx`. */
export class GroupTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the server wrote there. With `pid`, it is also how the SDK knows a stdio transport. */
  stderr = '';
  pid?: number;
  /** Why the connection ended, once it has. */
  ending?: string;
  #group?: Promise<ProcessGroup>;

  constructor(
    private readonly server: McpServerConfig,
    private readonly env: Environment,
    private readonly largestMessage: number,
  ) {}

  async start(): Promise<void> {
    const { command = '', args = [], cwd, env } = this.server;
    this.#group = startGroup([command, ...args], { cwd, env: { ...safeEnvironment(this.env), ...env } });
    const { child, ended, stop } = await this.#group;
    this.pid = child.pid;
    const buffer = new ReadBuffer({ maxBufferSize: this.largestMessage });
    child.stdout.on('data', (chunk: Buffer) => {
      try {
        buffer.append(chunk);
      } catch {
        this.ending ??= `it sent a message of more than ${this.largestMessage} bytes`;
        void stop();
      }
      this.#deliver(buffer);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS);
    });
    void ended.then(({ code, signal }) => {
      this.ending ??= signal ? `it was ended by ${signal}` : `it exited with status ${code}`;
      this.onclose?.();
    });
  }

  #deliver(buffer: ReadBuffer): void {
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Servers log JSON to stdout. The line has been used up, and the next may be a reply.
        this.onerror?.(new Error(messageOf(error)));
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    (await this.#group)?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const group = await this.#group?.catch(() => undefined);
    if (!group) return;
    group.child.stdin.end();
    await within(GOODBYE_MS, group.ended);
    await group.stop();
  }
}
