import { Console } from 'node:console';
import type { Command } from 'commander';
import { messageOf } from '../../base/errors.ts';
import { type RunFlags, withParamFlag, withRunFlags } from '../flags.ts';
import { interruptible } from '../interrupt.ts';
import type { Terminal } from '../terminal.ts';

interface McpFlags extends RunFlags {
  workspace?: string;
  param?: Record<string, string>;
}

export function define(mcp: Command, terminal: Terminal): void {
  mcp
    .argument('[flows...]', 'flow files to serve beside the shipped flows')
    .option('--workspace <dir>', 'the folder that runs are kept inside');
  withRunFlags(withParamFlag(mcp)).action(async (flows: string[], flags: McpFlags) => {
    // Stdout is the protocol's alone, whatever a library logs.
    globalThis.console = new Console(process.stderr);
    const [{ serveMcp }, { withRunner }] = await Promise.all([
      import('../../server/mcp.ts'),
      import('../with-runner.ts'),
    ]);
    const onFault = (error: unknown): void => terminal.warn(messageOf(error));
    await withRunner(flags, terminal, (runner) =>
      interruptible(terminal, (signal) => {
        if (terminal.interactive) terminal.note('Waiting for an MCP client on stdin. Press Ctrl-D to stop.');
        return serveMcp(runner, { flows, params: flags.param, workspace: flags.workspace, signal, onFault });
      }),
    );
  });
}
