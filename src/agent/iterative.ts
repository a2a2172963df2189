import type { Persona } from '../config/types.ts';
import type { EvaluateFacts, MapInput, RoundRefs, RoundsInput } from '../engine/iterative.ts';
import { render } from '../flow/expression.ts';
import type { IterativeFlow } from '../flow/types.ts';
import type { JobRecord } from '../journal/events.ts';
import { Agent } from './agent.ts';
import { askText } from './conversation.ts';
import { hooksFor, recallLesson, shareInsight } from './insights.ts';
import {
  byImportance,
  distinct,
  examine,
  type Finding,
  type Piece,
  readPiece,
  showFinding,
} from './iterative-findings.ts';
import type { JobContext, JobResult } from './job.ts';
import { reusableResult } from './reuse.ts';
import { labelOfPart, personasOf, scopeOf } from './scope.ts';
import type { Section } from './thread.ts';
import { cached } from './workbench.ts';

/** What one map job reads. */
export interface Item extends Piece {
  number: number;
  round: number;
  /** On a second look: what the first found. */
  known?: string;
}

/** An item with what became of it. */
export interface Mapped {
  item: Item;
  record: JobRecord;
  findings: Finding[];
}

export interface Role {
  flow: IterativeFlow;
  persona: Persona;
  agent: Agent;
  mandate: string;
  /** The mandate and the run's input. */
  goal: Section[];
}

/** One of the flow's three specialists, ready to work for this job. */
export async function takeRole(job: JobContext, role: 'scout' | 'map' | 'reduce'): Promise<Role> {
  const scope = await scopeOf<IterativeFlow>(job);
  const { flow, input } = scope;
  const persona = personasOf(job.bench, flow).get(flow[`${role}_specialist`]) as Persona;
  const template = flow.mandate ?? (flow.description || flow.name);
  job.absorb(labelOfPart(scope, [template, persona]));
  const mandate = await render(template, { params: scope.params });
  const goal: Section[] = [{ title: 'What to look for', text: mandate }];
  if (input?.text.trim()) {
    job.absorb(input.label);
    goal.push({ title: 'The request', text: input.text });
  }
  const agent = await Agent.create(job, {
    model: { name: flow.model ?? persona.model },
    temperature: persona.temperature,
  });
  return { flow, persona, agent, mandate, goal };
}

export async function readRounds(job: JobContext, rounds: RoundRefs[]): Promise<Mapped[]> {
  const mapped: Mapped[] = [];
  for (const { scout, maps } of rounds) {
    const items = (await job.read(scout)).data as Item[];
    for (const [index, ref] of maps.entries()) {
      const record = await job.read(ref);
      mapped.push({ item: items[index] as Item, record, findings: (record.data as Finding[] | undefined) ?? [] });
    }
  }
  return mapped;
}

export const findingsOf = (mapped: Mapped[]): Finding[] => distinct(mapped.flatMap(({ findings }) => findings));

/** Examines one item. A file that cannot be put before the model costs no call, and its `output` says why. */
export async function mapJob(job: JobContext<MapInput>): Promise<JobResult> {
  const { bench, input } = job;
  const scout = await cached(bench, `record ${input.scout}`, () => job.read(input.scout));
  job.absorb(scout.label);
  const { file, part, known } = (scout.data as Item[])[input.index] as Item;
  const { flow, persona, agent, mandate, goal } = await takeRole(job, 'map');
  agent.checkClearance();
  const text = await readPiece(agent, { file, part });
  if ('problem' in text) return { output: text.problem, files: undefined };

  const inputs = known ? [{ text: known }] : [];
  const reused = await reusableResult(agent, { definition: [persona, goal], inputs, supplied: [text] });
  if (reused) return reused;
  const lesson = await recallLesson(agent, await hooksFor(job, flow.insights), mandate);
  const data = await examine(agent, { system: persona.system_prompt, goal: [...goal, ...lesson], file, text, known });
  return { data, output: data.map(showFinding).join('\n') || `No findings in ${file}.` };
}

/** Only confirmed findings count as progress: a model that makes things up would otherwise never converge. */
export async function evaluateJob(job: JobContext<RoundsInput>): Promise<JobResult> {
  const { rounds } = job.input;
  const mapped = await readRounds(job, rounds);
  const count = (some: Mapped[]): number => findingsOf(some).filter(({ confirmed }) => confirmed).length;
  const fresh = count(mapped) - count(mapped.filter(({ item }) => item.round < rounds.length));
  return { output: `New findings in round ${rounds.length}: ${fresh}.`, facts: { fresh } satisfies EvaluateFacts };
}

/** Writes the summary. The list of findings never passes through this model, so it can lose or add none. */
export async function reduceJob(job: JobContext<RoundsInput>): Promise<JobResult> {
  const findings = findingsOf(await readRounds(job, job.input.rounds)).filter(({ confirmed }) => confirmed);
  if (findings.length === 0) return { output: '' };
  const { flow, persona, agent, mandate, goal } = await takeRole(job, 'reduce');
  agent.checkClearance();
  const inputs = [{ title: 'Findings', text: findings.sort(byImportance).map(showFinding).join('\n') }];
  const reused = await reusableResult(agent, { definition: [persona, goal], inputs, supplied: [] });
  if (reused) return reused;
  const text =
    'Sum up the findings in one short paragraph: what matters most, what they have in common, and what to do first. ' +
    'The reader gets the full list as well, so do not repeat it.';
  const output = await askText(agent, '', {
    system: persona.system_prompt,
    context: [...goal, ...inputs],
    ask: [{ title: 'Your task', text }],
  });
  const experience = { specialist: flow.reduce_specialist, mandate, output, setbacks: [] };
  await shareInsight(job, await hooksFor(job, flow.insights), experience);
  return { output };
}
