import { once } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../base/errors.ts';
import { type RunFlags, withRunFlags } from '../flags.ts';
import { interruptible } from '../interrupt.ts';
import type { Terminal } from '../terminal.ts';

export function define(ui: Command, terminal: Terminal): void {
  withRunFlags(ui.option('--port <n>', 'listen on this port of 127.0.0.1; a free one by default', port)).action(
    async (flags: RunFlags & { port?: number }) => {
      const [{ withRunner }, { startServer }] = await Promise.all([
        import('../with-runner.ts'),
        import('../../server/server.ts'),
      ]);
      const serve = (signal: AbortSignal) =>
        withRunner(flags, terminal, async (runner) => {
          const onError = (error: unknown): void => terminal.warn(messageOf(error));
          const { url, close } = await startServer({ runner, port: flags.port, onError });
          // One line, since a script reads it while the command goes on.
          if (terminal.json) process.stdout.write(`${JSON.stringify({ url })}\n`);
          else terminal.print(url);
          terminal.note('Open this link in a browser. Ctrl-C stops the page, and leaves its runs ready to resume.');
          if (!signal.aborted) await once(signal, 'abort');
          await close();
        });
      await interruptible(terminal, serve);
    },
  );
}

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port from 0 to 65535.');
  return Number(text);
}
