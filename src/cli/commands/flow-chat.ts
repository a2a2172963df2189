import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { WeirError } from '../../base/errors.ts';
import type { RunSpec } from '../../journal/types.ts';
import type { RunResult } from '../../runtime/result.ts';
import { inputLabel, join } from '../../trust/label.ts';
import { askLine } from '../ask-line.ts';
import { EXIT, EXIT_FOR_RUN } from '../exit-status.ts';
import { watchRun } from '../follow-run.ts';
import { pipedBytes } from '../read-input.ts';
import { nextSteps, summaryLine } from '../run-report.ts';
import { bold, dim, lines, paint } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';
import { type FlowRunFlags, flowToRun } from './flow-run.ts';

/** Each turn is a run of its own, which starts at the node that gave the last reply. */
export async function chat(name: string, flags: FlowRunFlags, terminal: Terminal): Promise<void> {
  const { flow, given } = await flowToRun(name, flags, terminal);
  if (flow.kind !== 'handoff')
    throw new WeirError(
      'input',
      `"${flow.name}" is a ${flow.kind} flow, and a chat needs a handoff flow. Use "weir flow run".`,
    );
  if (terminal.interactive) terminal.note([bold(flow.name), dim(' · Ctrl-D or /exit ends the chat')]);

  const turns: RunResult[] = [];
  const history: NonNullable<RunSpec['history']> = [];
  let node = flow.entry;
  let label = inputLabel();
  const finish = (): void => {
    if (terminal.json) terminal.printJson({ status: turns.at(-1)?.status ?? 'completed', node, turns });
  };
  const leave = (): void => {
    finish();
    process.exit(EXIT.interrupted);
  };

  await withRunner(flags, terminal, async (runner) => {
    process.on('SIGINT', leave);
    for await (const line of terminal.interactive ? typedLines(terminal) : pipedLines()) {
      const text = line.trim();
      if (text === '/exit' || text === '/quit') break;
      if (!text) continue;
      const turn = { input: { text, label }, chat: { history: [...history], node } };
      process.off('SIGINT', leave);
      const { result, view } = await watchRun(
        terminal,
        flags,
        (watch) => runner.runFlow(flow, { ...given, ...turn, ...watch }),
        { brief: true },
      );
      process.on('SIGINT', leave);
      turns.push(result);
      process.exitCode = EXIT_FOR_RUN[result.status];
      if (result.status !== 'completed' || !view) {
        terminal.note(lines([summaryLine(result), ...nextSteps(result, flags)]));
        // A person can try again, while a script's next line would answer a reply that never came.
        if (result.status === 'failed' && terminal.interactive) continue;
        break;
      }
      node = result.path?.at(-1) ?? node;
      label = join(label, view.taint);
      history.push({ role: 'user', text }, { role: 'assistant', text: result.output ?? '' });
      terminal.print([paint('cyan', `${node}> `), result.output ?? '']);
    }
  });
  finish();
}

const pipedLines = () => createInterface({ input: Readable.from(pipedBytes()) });

async function* typedLines(terminal: Terminal): AsyncGenerator<string> {
  const history: string[] = [];
  for (;;) {
    terminal.note('');
    const line = await askLine(bold('you> '), { history });
    if (line === undefined) return;
    yield line;
  }
}
