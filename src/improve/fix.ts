import { askJson } from '../agent/conversation.ts';
import { type Finding, placeOf, showFinding } from '../agent/iterative-findings.ts';
import { approvalId, type JobContext, type JobResult, stopsRun } from '../agent/job.ts';
import type { Section } from '../agent/thread.ts';
import { toolsetFor } from '../agent/toolset.ts';
import { supplyFiles } from '../agent/workspace.ts';
import { messageOf } from '../base/errors.ts';
import { digest, excerpt } from '../base/text.ts';
import { type Issue, openAt, specialist } from './audit.ts';
import { applyEdits, type Change, PROPOSAL, type Proposal, proposalFormat } from './edits.ts';
import type { EntryInput, FixFacts } from './machine.ts';
import { type Prepared, runTests } from './suite.ts';
import { testsTouched } from './test-files.ts';
import type { Worktree } from './worktree.ts';

/** What became of one planned fix. */
export interface FixReport {
  finding: Finding;
  /** `undone`: the tests failed. `denied`: a person said no. `declined`: the model saw no fault. `failed`: it gave no usable edit. */
  outcome: 'committed' | 'undone' | 'denied' | 'declined' | 'failed';
  /** The commit's subject, or why there is no commit. */
  note: string;
  /** From the top of the repository. */
  files: string[];
  commit?: string;
}

type Outcome = Omit<FixReport, 'finding'>;

interface Work {
  job: JobContext<EntryInput>;
  worktree: Worktree;
  head: string;
  issue: Issue;
  suite: Prepared;
}

/** The second try is shown how the tests failed. */
const TRIES = 2;
const MOST_TURNS = 10;

/** Has one finding fixed, and keeps the fix only if the tests pass. Either way the worktree ends at the branch's tip. */
export async function fixJob(job: JobContext<EntryInput>): Promise<JobResult> {
  const { input } = job;
  const issue = ((await job.read(input.list)).data as Issue[])[input.index] as Issue;
  const suite = (await job.read(input.prepare)).data as Prepared;
  const { worktree, head } = await openAt(job);
  await worktree.restore(head);
  const outcome = await attempt({ job, worktree, head, issue, suite }).catch((error: unknown): Outcome => {
    if (stopsRun(error) || job.signal.aborted) throw error;
    return { outcome: 'failed', note: messageOf(error), files: [] };
  });
  await worktree.restore(outcome.commit ?? head);
  const { part: _, ...finding } = issue;
  return {
    data: { finding, ...outcome } satisfies FixReport,
    output: `${outcome.outcome}: ${outcome.note}`,
    reason: outcome.outcome,
    facts: { committed: outcome.commit !== undefined } satisfies FixFacts,
  };
}

async function attempt(work: Work): Promise<Outcome> {
  const { job, worktree, head, issue, suite } = work;
  const { agent, system } = await specialist(job, 'software_developer');
  const file = await supplyFiles(agent, 'file', [issue.file], issue.part);
  const tools = await toolsetFor(job.bench, { tools: ['file_read', 'file_grep'], readOnly: true });
  const task = `Fix this finding, and nothing else. Leave the existing tests as they are.\n${showFinding(issue)}\nThe faulty line: ${issue.evidence}`;
  const ask = [
    { title: 'Your task', text: task },
    { title: 'Format', text: proposalFormat(issue.file) },
  ];
  const applied = new Map<string, Change | { problem: string }>();
  const apply = async (proposal: Proposal): Promise<Change | { problem: string }> => {
    const key = `apply.${digest(JSON.stringify(proposal.edits))}`;
    const result = applied.get(key) ?? (await job.step(key, head, () => applyEdits(agent, worktree, head, proposal)));
    applied.set(key, result);
    return result;
  };

  let undone: (Outcome & { tree: string }) | undefined;
  let setback: Section[] = [];
  for (let number = 1; number <= TRIES; number++) {
    const brief = { system, context: [...file, ...setback], ask, tools, maxTurns: MOST_TURNS, schema: PROPOSAL };
    const proposal = await askJson<Proposal>(agent, `try${number}.`, brief, async (reply) => {
      const result = reply.edits.length > 0 && (await apply(reply));
      return result && 'problem' in result ? result.problem : undefined;
    });
    if (proposal.edits.length === 0) {
      if (undone) break;
      return { outcome: 'declined', note: oneLine(proposal.summary, 300), files: [] };
    }
    const change = (await apply(proposal)) as Change;
    const { tree, files } = change;
    if (tree === undone?.tree) break;
    const denial = await seekApproval(work, change);
    if (denial) return { outcome: 'denied', note: denial, files };

    const maxChars = Math.min(8000, Math.floor(agent.window / 3));
    const failure = await runTests(job, `try${number}.tests`, { worktree, suite, tree, maxChars });
    if (!failure) return commit(work, change, proposal.summary);
    await worktree.restore(head);
    undone = { outcome: 'undone', note: failure.verdict, files, tree };
    setback = [
      { title: 'Your last edits, which have been undone', text: JSON.stringify(proposal.edits) },
      { title: 'They broke the tests', text: `${failure.verdict}\n${failure.output}` },
    ];
  }
  const { tree: _, ...outcome } = undone as NonNullable<typeof undone>;
  return outcome;
}

/** Gives the reason if a person was asked and said no. The answer covers this exact tree. */
async function seekApproval({ job, worktree, head, suite }: Work, change: Change): Promise<string | undefined> {
  const touched = (await testsTouched(worktree, suite, { head, ...change })).join(', ');
  if (!touched) return undefined;
  const approved = await job.ask({
    id: approvalId(job.job.key, change.tree),
    task: job.task,
    kind: 'change',
    reason: `This fix changes the tests or how they run (${touched}), so their passing would prove little.`,
    arguments: { diff: await worktree.diff(head, change.tree) },
  });
  return approved ? undefined : `A person denied the change to ${touched}.`;
}

/** The commit is on record before the branch moves to it, so a kill between the two neither loses nor doubles it. */
async function commit({ job, worktree, head, issue, suite }: Work, change: Change, summary: string): Promise<Outcome> {
  const subject = oneLine(summary, 72) || `Fix ${oneLine(placeOf(issue), 68)}`;
  const finding = oneLine(`${placeOf(issue)}: ${issue.description}`, 600);
  const message = `${subject}\n\n${finding}\n\nWritten by a model in "weir improve". It passed: ${suite.command.join(' ')}`;
  const made = await job.step('commit', change.tree, () => worktree.commit(change.tree, head, message));
  await job.bench.log.committed({ sync: true });
  await worktree.advance(head, made);
  return { outcome: 'committed', note: subject, files: change.files, commit: made };
}

/** `git log` would pass a model's control characters on to the terminal. */
const oneLine = (text: string, length: number): string => excerpt(text.replace(/[\p{Cc}\p{Cf}]/gu, ' '), length);
