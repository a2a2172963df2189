import { writeFileSync } from 'node:fs';
import { WeirError } from '../base/errors.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { RunResult } from '../runtime/result.ts';
import { checkWritable } from './output-file.ts';
import type { Terminal } from './terminal.ts';

/** Refuses `--sarif` before anything is spent, if it could not be honoured. */
export function checkSarif(file: string | undefined, flow: FlowDefinition | undefined): void {
  if (file === undefined) return;
  if (!scans(flow)) throw new WeirError('input', '--sarif needs an iterative flow, or a flow that ends in one.');
  checkWritable(file);
}

export async function writeSarif(file: string | undefined, result: RunResult, terminal: Terminal): Promise<void> {
  if (file === undefined) return;
  if (result.data === undefined && result.status !== 'completed')
    return terminal.warn(`${file} was not written, since the run has no report yet.`);
  const { toSarif } = await import('../runtime/sarif.ts');
  writeFileSync(file, `${JSON.stringify(toSarif(result), null, 2)}\n`, { mode: 0o600 });
  terminal.note(`Wrote ${file}.`);
}

function scans(flow: FlowDefinition | undefined): boolean {
  return flow?.kind === 'dag' ? flow.tasks.some((task) => scans(task.flow?.definition)) : flow?.kind === 'iterative';
}
