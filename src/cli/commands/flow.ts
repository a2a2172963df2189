import { type Command, Option } from 'commander';
import {
  withAllowFlag,
  withParamFlag,
  withRunFlags,
  withSarifFlag,
  withStartFlags,
  withWorkspaceFlags,
} from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function define(flow: Command, terminal: Terminal): void {
  const run = flow
    .command('run')
    .description('Run a flow')
    .argument('<flow>', 'a YAML, JSON or TOML file, or the name of a shipped flow');
  withParamFlag(run).option('--input <text>', 'the request or material; it may be piped in, and "-" waits for stdin');
  run.option('--dry-run', 'show order, prompts, models, tools and calls; contact no model and store nothing');
  withStartFlags(withSarifFlag(withWorkspaceFlags(run))).action(async (name, flags) =>
    (await import('./flow-run.ts')).runFlow(name, flags, terminal),
  );

  const check = flow
    .command('check')
    .description('Find every mistake in flows, and show where their data can go')
    .argument('<flow...>', 'files, or names of shipped flows')
    .option('--config <file>', 'read this config file');
  withAllowFlag(withParamFlag(check)).action(async (names, flags) =>
    (await import('./flow-check.ts')).checkFlows(names, flags, terminal),
  );

  const graph = flow
    .command('graph')
    .description('Draw a flow or an Agent Builder workflow')
    .argument('<flow>', 'a file, or the name of a shipped flow')
    .addOption(new Option('--format <format>', 'what to print').choices(['mermaid', 'svg']).default('mermaid'));
  withParamFlag(graph).action(async (name, flags) => (await import('./flow-graph.ts')).drawFlow(name, flags, terminal));

  flow
    .command('list')
    .description('List the flows that come with Weir')
    .action(async () => (await import('./flow-list.ts')).listFlows(terminal));

  const chat = flow
    .command('chat')
    .description('Talk to a handoff flow; the conversation stays with the node that it reached')
    .argument('<flow>', 'a file, or the name of a shipped flow')
    .option('--keep-transcripts', 'keep the prompts and tool results of each turn');
  withRunFlags(withWorkspaceFlags(withParamFlag(chat))).action(async (name, flags) =>
    (await import('./flow-chat.ts')).chat(name, flags, terminal),
  );
}
