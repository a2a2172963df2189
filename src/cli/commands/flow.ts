import type { Command } from 'commander';
import { withParamFlag, withStartFlags, withWorkspaceFlags } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function define(flow: Command, terminal: Terminal): void {
  const run = flow
    .command('run')
    .description('Run a flow')
    .argument('<flow>', 'a YAML, JSON or TOML file, or the name of a shipped flow');
  withParamFlag(run).option('--input <text>', 'the request or material; it may be piped in, and "-" waits for stdin');
  withStartFlags(withWorkspaceFlags(run)).action(async (name, flags) =>
    (await import('./flow-run.ts')).runFlow(name, flags, terminal),
  );
}
