import { excerpt } from '../base/text.ts';
import type { ReportInput, StopReason } from '../engine/iterative.ts';
import { measureCoverage, nameSome } from './coverage.ts';
import { findingsOf, type Mapped, readRounds } from './iterative.ts';
import { byImportance, type Finding, showFinding } from './iterative-findings.ts';
import type { JobContext, JobResult } from './job.ts';
import { listSources } from './workspace.ts';

/** The `data` of an iterative flow's result. */
export interface ScanReport {
  /** The reduce specialist's words. Empty when nothing was confirmed, or when it failed. */
  summary: string;
  /** Without duplicates: the confirmed first, then by severity. */
  findings: Finding[];
  rounds: number;
  /** The scan came to its own end, and no item failed. A scout that picks may still have left files `unread`. */
  converged: boolean;
  stopped: StopReason;
  /** How many source files there are, and how many of them a model examined in full. */
  files: number;
  read: number;
  /** Files that no round took up. */
  unread: string[];
  /** Files on which the model failed, in whole or in part. */
  failed: { file: string; error: string }[];
  /** Files that could not be put before the model, such as binary ones. */
  skipped: { file: string; reason: string }[];
}

const WHY_STOPPED: Record<StopReason, string> = {
  no_files_left: 'no file was left',
  min_delta: 'the last one brought fewer new findings than min_delta',
  scout_done: 'the scout picked nothing more',
  max_rounds: 'max_rounds allows no more',
  failure: 'a task failed',
};

/** The scan's result. All but the summary is counted by the engine, and not claimed by a model. */
export async function scanReportJob(job: JobContext<ReportInput>): Promise<JobResult> {
  const { rounds, stopped, reduce } = job.input;
  const mapped = await readRounds(job, rounds);
  const { output: summary = '' } = await job.read(reduce);
  const files = await listSources(job);
  const completed = mapped.filter(({ record }) => record.outcome.status === 'completed');
  const reads = completed.flatMap(({ record }) => record.files ?? []);
  const taken = new Set(mapped.map(({ item }) => item.file));
  const failed = onePerFile(mapped.filter(({ record }) => record.outcome.status !== 'completed'));
  const skipped = onePerFile(completed.filter(({ record }) => !record.files));
  const data: ScanReport = {
    summary: summary.trim(),
    findings: findingsOf(mapped).sort(byImportance),
    rounds: mapped.at(-1)?.item.round ?? 0,
    converged: stopped !== 'max_rounds' && stopped !== 'failure' && failed.length === 0,
    stopped,
    files: files.length,
    read: measureCoverage(files, reads).whole.length,
    unread: files.map(({ path }) => path).filter((path) => !taken.has(path)),
    failed: failed.map(({ item, record }) => ({ file: item.file, error: record.error ?? '' })),
    skipped: skipped.map(({ item, record }) => ({ file: item.file, reason: record.output ?? '' })),
  };
  return { data, output: showReport(data) };
}

const onePerFile = (mapped: Mapped[]): Mapped[] => [...new Map(mapped.map((each) => [each.item.file, each])).values()];

function showReport(report: ScanReport): string {
  const { summary, findings, rounds, converged, stopped, unread, failed, skipped } = report;
  const list = (confirmed: boolean): string[] =>
    findings
      .filter((finding) => finding.confirmed === confirmed)
      .map((finding) => `${showFinding(finding)}\n\n      ${excerpt(finding.evidence, 200)}\n`);
  const [confirmed, unconfirmed] = [list(true), list(false)];
  const coverage = [
    `${report.read} of ${report.files} source files were read in full.`,
    `The scan ${converged ? 'converged' : 'did not converge'}. It ended after ${rounds} ${rounds === 1 ? 'round' : 'rounds'}: ${WHY_STOPPED[stopped]}.`,
    unread.length > 0 && `Not read: ${nameSome(unread)}.`,
    failed.length > 0 && `Failed: ${nameSome(failed.map(({ file, error }) => `${file} (${excerpt(error)})`))}.`,
    skipped.length > 0 && `Skipped: ${nameSome(skipped.map(({ file, reason }) => `${file} (${excerpt(reason)})`))}.`,
  ];
  return [
    summary && `## Summary\n\n${summary}\n`,
    `## Findings\n\n${confirmed.join('\n') || `None${unconfirmed.length > 0 ? ' confirmed' : ''} in the files that were read.\n`}`,
    unconfirmed.length > 0 && `## Unconfirmed\n\nWhat these quote is not in the file.\n\n${unconfirmed.join('\n')}`,
    `## Coverage\n\n${coverage.filter(Boolean).join('\n')}`,
  ]
    .filter(Boolean)
    .join('\n');
}
