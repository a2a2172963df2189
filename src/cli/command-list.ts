import type { Command } from 'commander';
import type { Terminal } from './terminal.ts';

export interface CommandModule {
  /**
   * Adds arguments, flags, subcommands and actions. The process ends when an action's promise settles. An action sets
   * `process.exitCode` where it is not 0, and throws a `WeirError` for a mistake.
   */
  define(command: Command, terminal: Terminal): void;
}

/** In the order of `--help`. Only the one that is asked for is loaded. */
export const COMMANDS: [name: string, summary: string, load: () => Promise<CommandModule>][] = [
  ['flow', 'Run, check, draw and list flows', () => import('./commands/flow.ts')],
  [
    'improve',
    'Find and fix defects on a new git branch, keeping what passes the tests',
    () => import('./commands/improve.ts'),
  ],
  ['auto', 'Turn a plain request into a SITREP, a workflow or a flow', () => import('./commands/auto.ts')],
  ['workflow', 'Check, convert and run Agent Builder workflows', () => import('./commands/workflow.ts')],
  ['runs', 'List, inspect, resume, approve and delete runs', () => import('./commands/runs.ts')],
  ['worker', 'Do the tasks of runs that are sent to a cluster', () => import('./commands/worker.ts')],
  ['ui', 'Watch, start and steer runs in a local web page', () => import('./commands/ui.ts')],
  ['doctor', 'Check the config, models, servers and storage', () => import('./commands/doctor.ts')],
  ['mcp', 'Serve flows and the pipeline as MCP tools, on stdio', () => import('./commands/mcp.ts')],
];
