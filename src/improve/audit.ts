import { join, relative } from 'node:path';
import { Agent } from '../agent/agent.ts';
import { askJson } from '../agent/conversation.ts';
import {
  byImportance,
  distinct,
  examine,
  type Finding,
  type Piece,
  piecesOf,
  readPiece,
  showFinding,
} from '../agent/iterative-findings.ts';
import type { JobContext, JobResult } from '../agent/job.ts';
import { cached } from '../agent/workbench.ts';
import { listSources } from '../agent/workspace.ts';
import type { Persona } from '../config/types.ts';
import type { JobRecord } from '../journal/events.ts';
import type { FixReport } from './fix.ts';
import type { CycleRefs, EntryInput, ListFacts, Progress } from './machine.ts';
import { belongsToTests } from './test-files.ts';
import { Worktree } from './worktree.ts';

/** A finding, with the part of its file that it is in. */
export type Issue = Finding & Piece;

const FIXES_A_CYCLE = 5;
const CANDIDATES = 20;
const GOAL = {
  title: 'What to look for',
  text:
    'Defects that a small edit can put right: wrong results, crashes, unhandled errors and edge cases, leaks and ' +
    'security flaws. Leave out style, naming, missing features and anything that you cannot see in this file.',
};

export async function specialist(job: JobContext, name: string): Promise<{ agent: Agent; system: string }> {
  const { model, temperature, system_prompt: system } = job.bench.spec.personas[name] as Persona;
  return { agent: await Agent.create(job, { model: { name: model }, temperature }), system };
}

/** The worktree, and the newest commit of its branch. */
export async function openAt(job: JobContext<{ head: string }>): Promise<{ worktree: Worktree; head: string }> {
  const { commit: head } = (await job.read(job.input.head)).data as { commit: string };
  return { worktree: await Worktree.open(job.bench, head), head };
}

/** Lists what to audit: at first every source file but the tests, and after that the files that the last cycle changed. */
export async function surveyJob(job: JobContext<Progress>): Promise<JobResult> {
  const { worktree } = await openAt(job);
  const { agent } = await specialist(job, 'auditor');
  const sources = await listSources(job);
  agent.checkClearance();
  const { cycles } = job.input;
  const { fixes } = await readCycles(job, cycles.slice(-1));
  const changed = new Set(fixes.flatMap(({ outcome, files }) => (outcome === 'committed' ? files : [])));
  const files = sources.filter(({ path }) => {
    const fromTop = relative(worktree.site.worktree, join(job.bench.spec.workspace, path));
    return !belongsToTests(path) && !worktree.isDependency(fromTop) && (cycles.length === 0 || changed.has(fromTop));
  });
  const data = await job.step('pieces', '', () => files.flatMap((file) => piecesOf(file, agent)));
  return { data, output: `Files to audit: ${files.length}.`, facts: { length: data.length } satisfies ListFacts };
}

export async function auditJob(job: JobContext<EntryInput>): Promise<JobResult> {
  const { bench, input } = job;
  const survey = await cached(bench, `record ${input.list}`, () => job.read(input.list));
  job.absorb(survey.label);
  const { file, part } = (survey.data as Piece[])[input.index] as Piece;
  await openAt(job);
  const { agent, system } = await specialist(job, 'auditor');
  const text = await readPiece(agent, { file, part });
  if ('problem' in text) return { output: text.problem };
  const data = await examine(agent, { system, goal: [GOAL], file, text });
  return { data, output: data.map(showFinding).join('\n') || `No findings in ${file}.` };
}

export interface History {
  /** The latest audits of each file. */
  audits: Map<string, JobRecord[]>;
  fixes: FixReport[];
  /** Confirmed findings of those audits that no fix has been tried for, the most important first. */
  open: Issue[];
}

export async function readCycles(job: JobContext, cycles: CycleRefs[]): Promise<History> {
  const latest = new Map<string, (Piece & { record: JobRecord })[]>();
  const fixes: FixReport[] = [];
  for (const cycle of cycles) {
    const pieces = (await job.read(cycle.survey)).data as Piece[];
    for (const { file } of pieces) latest.set(file, []);
    for (const [index, piece] of pieces.entries())
      latest.get(piece.file)?.push({ ...piece, record: await job.read(cycle.audits[index] as string) });
    for (const ref of cycle.fixes) fixes.push((await job.read(ref)).data as FixReport);
  }
  // By quotation, since a fix above it moves a line.
  const identity = ({ file, evidence }: Finding): string => `${file}\n${evidence.replace(/\s+/g, '')}`;
  const tried = new Set(fixes.map(({ finding }) => identity(finding)));
  const issues = [...latest.values()]
    .flat()
    .flatMap(({ part, record }) => ((record.data ?? []) as Finding[]).map((finding) => ({ ...finding, part })));
  return {
    audits: new Map([...latest].map(([file, pieces]) => [file, pieces.map(({ record }) => record)])),
    fixes,
    open: distinct(issues.filter((issue) => issue.confirmed && !tried.has(identity(issue)))).sort(byImportance),
  };
}

/** The planner only picks numbers, which the smallest model can do, and so it can name no work of its own. */
export async function planJob(job: JobContext<Progress>): Promise<JobResult> {
  const candidates = (await readCycles(job, job.input.cycles)).open.slice(0, CANDIDATES);
  const data = candidates.length === 0 ? [] : await choose(job, candidates);
  const output = data.map(showFinding).join('\n') || 'Nothing to fix.';
  return { data, output, facts: { length: data.length } satisfies ListFacts };
}

async function choose(job: JobContext, candidates: Issue[]): Promise<Issue[]> {
  const { agent, system } = await specialist(job, 'principal_engineer');
  const numbers = candidates.map((_, index) => index + 1);
  const list = candidates.map((issue, index) => `${index + 1}. ${showFinding(issue).slice(2)}`);
  const text =
    `Choose up to ${FIXES_A_CYCLE} of these findings to fix now, the most valuable first. Leave out any that is no real ` +
    'defect, or that needs a decision from the owner. Reply with JSON alone: {"fix": [the numbers]}.';
  const { fix } = await askJson<{ fix: number[] }>(agent, '', {
    system,
    context: [{ title: 'Findings', text: list.join('\n') }],
    ask: [{ title: 'Your task', text }],
    schema: {
      type: 'object',
      properties: { fix: { type: 'array', items: { type: 'integer', enum: numbers }, maxItems: CANDIDATES } },
      required: ['fix'],
    },
  });
  return [...new Set(fix)].slice(0, FIXES_A_CYCLE).map((number) => candidates[number - 1] as Issue);
}
