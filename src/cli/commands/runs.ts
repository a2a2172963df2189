import type { Command } from 'commander';
import { duration, wholeNumber, withClusterFlags, withParamFlag, withRunFlags, withSarifFlag } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function define(runs: Command, terminal: Terminal): void {
  const on = (name: string, description: string): Command =>
    runs.command(name).description(description).argument('<id>', 'the run');

  withClusterFlags(runs.command('list').description('List runs, newest first'))
    .option('--incomplete', 'only those that have neither completed nor been cancelled')
    .option('--limit <n>', 'at most this many', wholeNumber)
    .action(async (flags) => (await import('./runs-list.ts')).listRuns(flags, terminal));

  withClusterFlags(withSarifFlag(on('show', "Show a run's tasks, usage, requests and output")))
    .option('--task <id>', 'show one task, with its transcript')
    .option('--audit', 'show what the gate allowed and refused')
    .option('--html <file>', 'write a report to share: one file that a browser opens')
    .action(async (id, flags) => (await import('./runs-show.ts')).showRun(id, flags, terminal));

  const resume = on('resume', 'Go on with a run, without repeating a finished call');
  resume.option('--out <path>', 'for a run of "weir auto": also write the result, as its --out does');
  withRunFlags(withParamFlag(withSarifFlag(resume))).action(async (id, flags) =>
    (await import('./runs-resume.ts')).resumeRun(id, flags, terminal),
  );

  const rerun = on('rerun', 'Read the flow file again, and run only the tasks that a change affects')
    .option('--from <task>', 'run this task again whatever has changed')
    .option('--run-id <id>', 'name the new run');
  withRunFlags(withParamFlag(withSarifFlag(rerun))).action(async (id, flags) =>
    (await import('./runs-resume.ts')).rerun(id, flags, terminal),
  );

  for (const approved of [true, false]) {
    const command = approved
      ? on('approve', 'Approve a request; a call in doubt is retried')
      : on('deny', 'Deny a request; a call in doubt is skipped');
    command
      .argument('[request]', "the request's id, the start of it, or its task; needless if there is only one")
      .option('--all', 'answer every open request')
      .option('--resume', 'go on with the run at once');
    if (approved) command.option('--always', 'also approve such calls for the rest of the run');
    withRunFlags(withParamFlag(command)).action(async (id, request, flags) =>
      (await import('./runs-answer.ts')).answerRun(id, { request, approved }, flags, terminal),
    );
  }

  withClusterFlags(on('cancel', 'End a run for good')).action(async (id, flags) =>
    (await import('./runs-end.ts')).cancelRun(id, flags, terminal),
  );

  withClusterFlags(runs.command('prune').description('Delete completed and cancelled runs'))
    .option('--older-than <time>', 'only those unchanged for this long: 12h, 30d', durationWithUnit)
    .option('--all', 'also those that could be resumed')
    .action(async (flags) => (await import('./runs-end.ts')).pruneRuns(flags, terminal));
}

/** Whoever types "30" may mean days, and seconds would delete nearly everything. */
function durationWithUnit(text: string): number {
  return duration(/^[\d.\s]*[1-9][\d.\s]*$/.test(text) ? '' : text);
}
