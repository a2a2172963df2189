import { nameSome } from '../agent/coverage.ts';
import { type Finding, placeOf, showFinding } from '../agent/iterative-findings.ts';
import type { JobContext, JobResult } from '../agent/job.ts';
import { excerpt } from '../base/text.ts';
import { readCycles } from './audit.ts';
import type { FixReport } from './fix.ts';
import type { ImproveShape, Progress } from './machine.ts';
import { siteOf, Worktree } from './worktree.ts';

/** The `data` of an improve run's result. */
export interface ImproveReport {
  /** Null when nothing was committed: then no branch is left behind. */
  branch: string | null;
  base: string;
  head: string;
  /** How many ran. */
  cycles: number;
  fixes: FixReport[];
  /** Findings for which no fix was tried. */
  open: Finding[];
  /** How many findings were set aside, since what they quote is not in their file. */
  unconfirmed: number;
  audited: number;
  /** Files that could not be read, or on which the model failed. */
  unaudited: string[];
}

const OPEN_SHOWN = 20;

/** Clears the worktree away and says what happened. No model writes any of the account. */
export async function reportJob(job: JobContext<Progress>): Promise<JobResult> {
  const { bench, input } = job;
  const { branch, base } = siteOf(bench);
  const { audits, fixes, open } = await readCycles(job, input.cycles);
  const head = fixes.findLast(({ commit }) => commit)?.commit ?? base;
  const unaudited = [...audits].flatMap(([file, records]) => (records.every(({ data }) => data) ? [] : file));
  const findings = [...audits.values()].flat().flatMap(({ data }) => (data ?? []) as Finding[]);
  await Worktree.remove(bench);
  const data: ImproveReport = {
    branch: head === base ? null : branch,
    base,
    head,
    cycles: input.cycles.length,
    fixes,
    open: open.map(({ part: _, ...finding }) => finding),
    unconfirmed: findings.filter(({ confirmed }) => !confirmed).length,
    audited: audits.size - unaudited.length,
    unaudited,
  };
  return { data, output: showReport(data, (bench.spec.plan.shape as ImproveShape).cycles) };
}

function showReport(
  { branch, base, head, cycles, fixes, open, unconfirmed, audited, unaudited }: ImproveReport,
  most: number,
): string {
  const short = (commit: string): string => commit.slice(0, 12);
  const section = (title: string, lines: string[]): string[] =>
    lines.length ? [`## ${title}\n\n${lines.join('\n')}`] : [];
  const kept = fixes.flatMap(({ commit, note, files }) =>
    commit ? `- ${short(commit)} ${note} (${files.join(', ')})` : [],
  );
  const lost = fixes.flatMap(({ commit, finding, outcome, note }) =>
    commit ? [] : `- ${placeOf(finding)}: ${excerpt(finding.description)}\n  ${outcome}: ${excerpt(note, 300)}`,
  );
  const more = open.length > OPEN_SHOWN ? [`- and ${open.length - OPEN_SHOWN} more`] : [];
  return [
    branch
      ? `${kept.length} ${kept.length === 1 ? 'fix is' : 'fixes are'} on the branch ${branch}. Review before merging: git log -p ${short(base)}..${short(head)}`
      : 'Nothing was changed, so no branch was kept.',
    ...section('Committed', kept),
    ...section('Not kept', lost),
    ...section('Not tried', [...open.slice(0, OPEN_SHOWN).map(showFinding), ...more]),
    ...section('Coverage', [
      `${audited} of ${audited + unaudited.length} source files were audited, tests aside, starting from the commit ${short(base)}.`,
      ...(unaudited.length > 0 ? [`Not audited: ${nameSome(unaudited)}.`] : []),
      ...(unconfirmed > 0 ? [`Findings set aside, since what they quote is not in the file: ${unconfirmed}.`] : []),
      `Cycles: ${cycles} of ${most}${cycles < most ? ', since the last one changed nothing' : ''}.`,
    ]),
  ].join('\n\n');
}
