import type { GatherInput } from '../engine/dag-shape.ts';
import type { FileRead } from '../journal/events.ts';
import type { JobContext, JobResult } from './job.ts';
import { listSources, type SourceFile } from './workspace.ts';

const NAMES_SHOWN = 30;

/** Sorts files by how much of each was really put before a model. */
export function measureCoverage(
  files: SourceFile[],
  reads: FileRead[],
): Record<'whole' | 'partly' | 'unread', string[]> {
  const seen = new Map<string, { whole: boolean; parts: Set<string> }>();
  for (const { path, whole, part } of reads) {
    const entry = seen.get(path) ?? { whole: false, parts: new Set() };
    seen.set(path, entry);
    if (part) entry.parts.add(part.join('/'));
    entry.whole ||=
      whole ||
      (!!part &&
        entry.parts.size >= part[1] &&
        [...Array(part[1]).keys()].every((index) => entry.parts.has(`${index}/${part[1]}`)));
  }
  const coverage = { whole: [] as string[], partly: [] as string[], unread: [] as string[] };
  for (const { path } of files)
    coverage[seen.has(path) ? (seen.get(path)?.whole ? 'whole' : 'partly') : 'unread'].push(path);
  return coverage;
}

export function nameSome(names: string[]): string {
  const more = names.length > NAMES_SHOWN ? `, and ${names.length - NAMES_SHOWN} more` : '';
  return names.slice(0, NAMES_SHOWN).join(', ') + more;
}

/** Ends a run's output with what its completed tasks read, counted by the engine and not claimed by a model. */
export async function coverageJob(job: JobContext<GatherInput>): Promise<JobResult> {
  const { output = '', data } = await job.read(job.input.ref);
  if (data !== undefined) return { output, data };
  const reads: FileRead[] = [];
  for (const { status, ref } of job.input.parts) {
    if (status === 'completed' && ref)
      for (const read of (await job.bench.log.record(ref))?.files ?? []) reads.push(read);
  }
  const files = await listSources(job);
  const { whole, partly, unread } = measureCoverage(files, reads);
  const lines = [`${whole.length} of ${files.length} source files were read in full.`];
  if (partly.length > 0) lines.push(`Read in part: ${nameSome(partly)}.`);
  if (unread.length > 0) lines.push(`Not read: ${nameSome(unread)}.`);
  return { output: `${output.trimEnd()}\n\n## Coverage\n\n${lines.join('\n')}` };
}
