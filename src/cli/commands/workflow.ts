import type { Command } from 'commander';
import { repeated, withStartFlags } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

const FILE = 'a workflow as JSON, of either version, or an envelope that holds one';
const actions = () => import('./workflow-actions.ts');

export function define(workflow: Command, terminal: Terminal): void {
  workflow
    .command('check')
    .description('Find every mistake in workflows, and walk each branch without a model')
    .argument('<file...>', FILE)
    .action(async (files) => (await actions()).check(files, terminal));
  workflow
    .command('upgrade')
    .description('Print a workflow as version 2, with UUIDs and slugs')
    .argument('<file>', FILE)
    .action(async (file) => (await actions()).convert(file, 'upgradeWorkflow', terminal));
  workflow
    .command('export')
    .description('Print a workflow as version 1, which Agent Builder is reported to use')
    .argument('<file>', FILE)
    .action(async (file) => (await actions()).convert(file, 'exportWorkflow', terminal));
  const run = workflow
    .command('run')
    .description('Run a workflow')
    .argument('<file>', FILE)
    .option('--input <text>', 'the message; it may be piped in, and "-" waits for stdin')
    .option('--var <name=text>', 'set another input variable; repeat it for more', repeated)
    .option('--file <name=path>', 'give a file as an input; a workflow with one file input needs no name', repeated);
  withStartFlags(run).action(async (file, flags) => (await import('./workflow-run.ts')).run(file, flags, terminal));
}
