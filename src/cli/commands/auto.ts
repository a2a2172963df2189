import { type Command, Option } from 'commander';
import { repeated, withStartFlags } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function define(auto: Command, terminal: Terminal): void {
  const mode = new Option('--mode <mode>', 'write a SITREP, an Agent Builder workflow, or a flow')
    .choices(['synthesize', 'generate', 'flow'])
    .default('synthesize');
  auto
    .argument('<request...>', 'what you need, in plain words')
    .addOption(mode)
    .option('--skip-navigator', 'do not ask which Ask Sage tool suits the request')
    .option(
      '--file <path>',
      'a source file or folder; repeat it for more. Text may be piped in, and "-" waits for stdin',
      repeated,
    )
    .option('--out <path>', 'also write the result, as .md, .html or .json; a flow also as .yaml');
  withStartFlags(auto).action(async (words: string[], flags) =>
    (await import('./auto-run.ts')).run(words.join(' '), flags, terminal),
  );
}
