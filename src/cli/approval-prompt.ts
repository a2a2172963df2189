import type { ApprovalRequest } from '../journal/events.ts';
import type { ApprovalAnswer, Watch } from '../runtime/host.ts';
import { askLine, dropTypeAhead } from './ask-line.ts';
import { counted } from './figures.ts';
import { requestText } from './request-text.ts';
import { bold, dim, joined, type Text } from './styled-text.ts';
import type { Terminal } from './terminal.ts';

type Choice = [word: string, answer: ApprovalAnswer];

/** Puts requests to the person one at a time, in the order in which they came. The run goes on meanwhile. */
export function approvalPrompt(terminal: Terminal, stop: AbortSignal): NonNullable<Watch['onApproval']> {
  let turn: Promise<unknown> = Promise.resolve();
  let open = 0;
  return (request, settled) => {
    open++;
    const answer = turn.then(() => ask(request, AbortSignal.any([settled, stop])));
    turn = answer.catch(() => {}).then(() => open--);
    return answer;
  };

  async function ask(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
    if (!signal.aborted) await dropTypeAhead();
    if (signal.aborted) return undefined;
    const choices = choicesFor(request);
    const menu = choices.map(([word]): Text => [bold(`[${word.charAt(0)}]`), word.slice(1)]);
    const more = open > 1 ? dim(`\n  ${counted(open - 1, 'more request')} after this one`) : '';
    const lasting = request.standing ? dim('\n  "always" covers such calls for the rest of this run') : '';
    terminal.note(['\n', requestText(request), lasting, more]);
    const answer = await terminal.undisturbed(async () => {
      for (;;) {
        const typed = (await askLine(['  ', joined(menu, ', '), '? '], { signal }))?.trim().toLowerCase();
        if (typed === undefined) return undefined;
        const chosen = choices.find(([word]) => typed === word || typed === word.charAt(0));
        if (chosen) return chosen[1];
      }
    });
    if (signal.aborted && !stop.aborted) terminal.note(dim('  It no longer needs an answer here.'));
    return answer;
  }
}

function choicesFor({ kind, standing }: ApprovalRequest): Choice[] {
  const [yes, no] = kind === 'in_doubt' ? ['retry', 'skip'] : ['yes', 'no'];
  const always: Choice[] = standing ? [['always', 'always']] : [];
  return [[yes, true], [no, false], ...always, ['later', undefined]];
}
