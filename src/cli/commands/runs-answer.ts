import { excerpt } from '../../base/text.ts';
import type { ApprovalRequest } from '../../journal/events.ts';
import { counted } from '../figures.ts';
import { runsCommand } from '../run-report.ts';
import { bold, lines } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';
import { type ResumeFlags, resumeRun } from './runs-resume.ts';

interface AnswerFlags extends ResumeFlags {
  all?: boolean;
  always?: boolean;
  resume?: boolean;
}

export async function answerRun(
  id: string,
  { request, approved }: { request?: string; approved: boolean },
  flags: AnswerFlags,
  terminal: Terminal,
): Promise<void> {
  const answer = approved && flags.always ? 'always' : approved;
  const { answered, result } = await withRunner(flags, terminal, async ({ runs }) => ({
    answered: await runs.answer(id, answer, { request, all: flags.all }),
    result: await runs.result(id),
  }));
  const said = lines(answered.map((each) => confirmation(each, answer)));
  if (flags.resume && result.status !== 'running') {
    terminal.note(said);
    return resumeRun(id, flags, terminal);
  }
  terminal.result({ ...result, answered: answered.map((each) => ({ ...each, approved })) }, () => said);
  const left = result.requests.length;
  if (left > 0) terminal.note(`Still open: ${counted(left, 'request')}. See: ${runsCommand('show', id, flags)}`);
  if (result.status === 'running') terminal.note('The process that runs it goes on by itself.');
  else if (result.status !== 'completed') terminal.note(['Resume it with: ', bold(runsCommand('resume', id, flags))]);
}

function confirmation({ id, task, kind, tool, standing }: ApprovalRequest, answer: boolean | 'always'): string {
  const subject = `${answer ? 'Approved' : 'Denied'} ${id} (${excerpt(task)}${tool ? `: ${excerpt(tool)}` : ''})`;
  if (kind === 'in_doubt') return `${subject}: the call will be ${answer ? 'retried' : 'skipped'}.`;
  if (answer !== 'always') return `${subject}.`;
  return standing
    ? `${subject}, and such calls for the rest of the run.`
    : `${subject}, this once: it cannot be made to last.`;
}
