import { Command, CommanderError, Help } from 'commander';
import { messageOf, WeirError } from '../base/errors.ts';
import { packageVersion } from '../base/package.ts';
import { COMMANDS } from './command-list.ts';
import { EXIT } from './exit-status.ts';
import { acceptSharedFlags } from './flags.ts';
import { paint } from './styled-text.ts';
import { Terminal } from './terminal.ts';

const AFTERWORD = `
Examples:
  weir flow list
  weir flow run security-audit --param target_dir=.
  weir runs resume ID

Exit status:
  0 done, 1 failed, 2 bad input, 3 waiting for a person or budget, 130 interrupted`;

/** Carries out a command line, sets `process.exitCode`, and returns once all output has been taken. */
export async function runProgram(args: string[]): Promise<void> {
  const terminal = new Terminal();
  // A command line that cannot be parsed still gets its answer as JSON.
  terminal.json = args.includes('--json');
  process.once('uncaughtException', (error) => {
    report(error, terminal);
    void terminal.flushed().then(() => process.exit());
  });
  let help = '';
  const program = new Command('weir')
    .description('Runs flows of language-model agents. A stopped run resumes without repeating a finished call.')
    .version(packageVersion(), '-v, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .helpCommand('help [command]', 'Print the help of a command')
    .addHelpText('after', AFTERWORD)
    .enablePositionalOptions()
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => new Help().subcommandTerm(command).replace(' [options]', '') })
    .configureOutput({
      writeOut(text) {
        help += text;
      },
      writeErr: (text) => terminal.note(text.trimEnd()),
      outputError() {},
    })
    .hook('preAction', (_program, action) => {
      for (const [name, value] of Object.entries(action.optsWithGlobals())) {
        if (action.getOptionValue(name) === undefined) action.setOptionValue(name, value);
      }
      terminal.json = action.opts().json === true;
    });
  try {
    for (const [name, summary, load] of COMMANDS) {
      const command = program.command(name).description(summary);
      if (args.includes(name)) (await load()).define(command, terminal);
    }
    acceptSharedFlags(program);
    await program.parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) {
      terminal.result({ [error.code === 'commander.version' ? 'version' : 'help']: help.trim() }, () => help);
    } else report(error instanceof CommanderError ? usageError(error) : error, terminal);
  }
  await terminal.flushed();
}

function usageError({ code, message }: CommanderError): WeirError {
  if (code === 'commander.help') return new WeirError('input', 'Name one of the commands.');
  if (message.includes("unknown command 'run'") && message.includes('runs'))
    return new WeirError('input', 'There is no command "run". Did you mean "weir flow run"?');
  const sentence = message.replace(/^error: (.)/, (_all, first: string) => first.toUpperCase());
  return new WeirError('input', `${sentence}\nAdd --help to see how the command is used.`);
}

function report(error: unknown, terminal: Terminal): void {
  const message = messageOf(error);
  const code = error instanceof WeirError ? error.code : undefined;
  const { problems, syscall, stack } = Object(error) as { problems?: unknown; syscall?: string; stack?: string };
  // A list of problems has "error:" on each line already. What the system refuses is no fault in Weir.
  if (problems && /(^|: )error: /m.test(message)) terminal.note(message);
  else if (code || syscall) terminal.note([paint('red', 'error: '), message]);
  else terminal.note([paint('red', 'internal error: '), stack ?? message]);
  if (terminal.json) terminal.printJson({ status: 'failed', error: message, code: code ?? 'internal', problems });
  process.exitCode = code === 'input' || code === 'conflict' ? EXIT.badInput : EXIT.failed;
}
