import { writeFile } from 'node:fs/promises';
import type { Runs } from '../runtime/runs.ts';
import { describeSource } from '../trust/label.ts';
import type { Terminal } from './terminal.ts';

/** Like the journal, the file is readable by its owner alone until they pass it on. */
export async function writeReport(file: string, runs: Runs, id: string, terminal: Terminal): Promise<void> {
  const { html, label } = await (await import('../server/report.ts')).htmlReport(runs, id);
  await writeFile(file, html, { mode: 0o600 });
  const sources = label.sources.length > 0 ? `, from ${label.sources.map(describeSource).join(', ')}` : '';
  terminal.note(`Wrote ${file}. Its contents are ${label.confidentiality} and ${label.integrity}${sources}.`);
}
