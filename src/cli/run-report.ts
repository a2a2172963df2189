import type { RunResult } from '../runtime/result.ts';
import { refusalLine, showStatus, signOf, warningLine } from './event-lines.ts';
import { showTime, showUsage } from './figures.ts';
import type { RunFlags } from './flags.ts';
import { requestText } from './request-text.ts';
import { bold, dim, joined, lines, type Text } from './styled-text.ts';

/** The output of a run. One that failed before it had any gives those of the tasks that completed. */
export function outputText({ output, status, tasks }: RunResult): Text | undefined {
  if (output !== null || status !== 'failed') return output ?? undefined;
  const done = Object.entries(tasks).filter(([, task]) => task.status === 'completed' && task.output);
  return joined(
    done.map(([id, task]) => [bold(`## ${id}`), '\n\n', (task.output as string).trimEnd()]),
    '\n\n',
  );
}

export function summaryLine({ run_id, name, status, duration_ms, usage }: RunResult): Text {
  const figures = [showTime(duration_ms), ...showUsage(usage), `run ${run_id}`].join(' · ');
  return [signOf(status), ' ', bold(name), ' ', showStatus(status), dim(` · ${figures}`)];
}

export function concerns({ warnings, refusals }: Pick<RunResult, 'warnings' | 'refusals'>): Text[] {
  return [...warnings.map(warningLine), ...refusals.map(refusalLine)];
}

/** A command line for a stored run. It names the cluster's flags without their values, which may hold a password. */
export function runsCommand(verb: string, id: string, flags: RunFlags): string {
  const cluster = `${flags.temporal ? ` --temporal ${flags.temporal}` : ''}${flags.database ? ' --database URL' : ''}`;
  return `weir runs ${verb} ${id}${cluster}`;
}

/** Why a run is not complete, and the commands that take it further. */
export function nextSteps({ run_id, status, error, requests }: RunResult, flags: RunFlags): Text[] {
  if (status === 'completed' || status === 'cancelled') return [];
  const command = (verb: string, rest = '') => bold(runsCommand(verb, run_id, flags) + rest);
  const evident = error === 'The run was interrupted.' || error === 'The run waits for a person.';
  const why = error && !evident ? [error] : [];
  if (requests.length === 0) {
    const [, limit, value = 'N'] = /(?:higher|limit with) (--max-\w+)(?: (none))?/.exec(error ?? '') ?? [];
    const resume = command('resume', limit ? ` ${limit} ${value}` : '');
    return status === 'running' ? [] : [...why, ['Resume it with: ', resume]];
  }
  const rest = `${requests.length > 1 ? ' REQUEST' : ''}${status === 'running' ? '' : ' --resume'}`;
  const doubt = requests.some(({ kind }) => kind === 'in_doubt');
  const advice = [
    ['Approve with: ', command('approve', rest), doubt ? '  (retries a call in doubt)' : ''],
    ['Deny with:    ', command('deny', rest), doubt ? '     (skips a call in doubt)' : ''],
  ];
  return [...why, ...requests.map((request) => ['\n', requestText(request)]), ['\n', lines(advice)]];
}
