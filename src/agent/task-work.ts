import type { Persona } from '../config/types.ts';
import type { TaskFacts, TaskInput } from '../engine/dag-shape.ts';
import { needsJudge, toolsOfTask } from '../flow/agent-rules.ts';
import type { Condition, DagFlow, Task } from '../flow/types.ts';
import { workspaceLabel } from '../trust/label.ts';
import { Agent } from './agent.ts';
import { type Brief, converse } from './conversation.ts';
import { grantedWishes } from './grants.ts';
import { hooksFor, recallLesson, shareInsight } from './insights.ts';
import { type JobContext, type JobResult, stopsRun } from './job.ts';
import { readTyped } from './json-reply.ts';
import type { GeneratedTask, PlanReading } from './plan-reading.ts';
import { Planner } from './planner.ts';
import { type Attempt, AttemptFailure, GaveUp, withRetries } from './recovery.ts';
import { reusableResult } from './reuse.ts';
import { type Judgement, judge, PASS_MARK, type Submission, verify } from './review.ts';
import { labelOfPart, personasOf, type Scope } from './scope.ts';
import { readFeedback } from './task-inputs.ts';
import type { Section } from './thread.ts';
import { toolsetFor } from './toolset.ts';
import { WorkClock } from './work-clock.ts';
import { batchBytes, describeFiles, listSources, supplyFiles } from './workspace.ts';

export interface Assignment {
  job: JobContext<TaskInput>;
  scope: Scope<DagFlow>;
  task: Task;
  persona: Persona;
  mandate: string;
  /** Those of the planner that the task descends from. */
  grants?: string[];
  inputs: Section[];
  /** Its `for_each` item, when the mandate does not place it. */
  item: Section[];
}

/** The part of a task's prompt that comes from the flow file. */
export function instructionsFor(task: Task, mandate: string): Section[] {
  const sections: Section[] = [{ title: 'Your task', text: mandate }];
  if (task.expected_output) sections.push({ title: 'Expected output', text: task.expected_output });
  if (task.success_criteria?.length)
    sections.push({ title: 'Success criteria', text: task.success_criteria.map((line) => `- ${line}`).join('\n') });
  if (task.output_schema)
    sections.push({
      title: 'Format',
      text: `Reply with JSON alone, fitting this JSON Schema:\n${JSON.stringify(task.output_schema)}`,
    });
  return sections;
}

/** Has the task's agent make attempts until one stands. */
export async function work(assignment: Assignment): Promise<JobResult> {
  const { job, scope, task, persona, mandate } = assignment;
  const wishes =
    job.input.from?.kind === 'plan'
      ? await grantedWishes(job, task, persona, assignment.grants)
      : toolsOfTask(task, persona);
  const agent = await Agent.create(job, {
    model: { name: task.model ?? persona.model },
    clearance: task.clearance,
    temperature: task.temperature ?? persona.temperature,
    maxTokens: task.max_tokens,
    clock: task.timeout === undefined ? undefined : new WorkClock(task.timeout, job.signal),
  });
  const feedback = await readFeedback(job);
  const files = task.file_tree ? await listSources(job) : undefined;
  if (task.files?.length) job.absorb(workspaceLabel(task.files[0]));
  agent.checkClearance();
  const tree = files
    ? [{ title: 'Files of the project', text: describeFiles(files, batchBytes(agent.window) / 2) }]
    : [];
  const written = job.input.from?.kind !== 'plan';
  const given = task.files?.length
    ? await supplyFiles(agent, 'given', task.files, (task as GeneratedTask).part, written)
    : [];
  const planner = task.generates_tasks ? new Planner(job, scope, task, files) : undefined;
  const ask = [...instructionsFor(task, mandate), ...assignment.item];
  if (planner) ask.push(planner.instructions);

  const verifier =
    task.verification && personasOf(job.bench, scope.flow).get(task.verification.verifier_persona ?? task.specialist);
  if (verifier) job.absorb(labelOfPart(scope, verifier));
  // An item's result rests on that item, and not on the others in a written list.
  const own = task.for_each === undefined ? task : { ...task, for_each: undefined };
  const reused = await reusableResult(agent, {
    definition: [own, persona, verifier, planner?.instructions, job.input.spentLoops, job.bench.spec.allow],
    inputs: [...assignment.inputs, ...feedback, ...(typeof task.mandate === 'string' ? assignment.item : ask)],
    supplied: files ? [...given, { text: JSON.stringify(files) }] : given,
  });
  if (reused) return reused;

  const hooks = await hooksFor(job, scope.flow.insights);
  const lesson = hooks.length > 0 ? await recallLesson(agent, hooks, mandate) : [];
  const brief: Brief = {
    system: persona.system_prompt,
    context: [...assignment.inputs, ...tree, ...given, ...lesson, ...feedback],
    ask,
    tools: await toolsetFor(job.bench, { ...wishes, flow: scope.flow, mentions: mandate + persona.system_prompt }),
    maxTurns: task.max_iterations,
    schema: planner?.schema ?? task.output_schema,
  };
  const attempts = new Attempts(assignment, agent, brief, planner, verifier);
  const experience = { specialist: task.specialist, mandate, setbacks: attempts.setbacks };
  try {
    const result = await attempts.untilOneStands();
    if (hooks.length > 0) await shareInsight(job, hooks, { ...experience, output: result.output });
    return result;
  } catch (error) {
    if (stopsRun(error) || job.signal.aborted || !(error instanceof Error)) throw error;
    await shareInsight(job, hooks, { ...experience, error: error.message });
    return { status: error instanceof GaveUp && error.circular ? 'skipped' : 'failed', error: error.message };
  }
}

class Attempts {
  readonly setbacks: string[] = [];
  /** The latest plan that had both usable and faulty tasks. */
  private partPlan?: { reading: PlanReading; output: string };

  constructor(
    private readonly assignment: Assignment,
    private readonly agent: Agent,
    private readonly brief: Brief,
    private readonly planner?: Planner,
    private readonly verifier?: Persona,
  ) {}

  async untilOneStands(): Promise<JobResult> {
    try {
      return await withRetries(this.assignment.job, '', async (attempt) => {
        try {
          return await this.attempt(attempt);
        } catch (error) {
          if (!(error instanceof AttemptFailure)) throw error;
          this.setbacks.push(error.message);
          const { cutOff = '' } = error.details;
          const reading = await this.planner?.read(cutOff);
          if (reading?.tasks.length) this.partPlan = { reading, output: cutOff };
          throw error;
        }
      });
    } catch (error) {
      if (!(error instanceof GaveUp)) throw error;
      if (this.partPlan) {
        const { output, reading } = this.partPlan;
        return this.assess('part', { output }, reading);
      }
      if (!this.planner?.canDoWithoutPlan || error.failure.type === 'error') throw error;
      const problem = `all of it, and the engine shared out the files instead. ${error.failure.message}`;
      return this.withPlan({ output: '[]' }, { tasks: [], problems: [problem] });
    }
  }

  private async attempt({ key, correction }: Attempt): Promise<JobResult> {
    const { agent, planner } = this;
    const schema = this.assignment.task.output_schema;
    const problemWith = async (text: string): Promise<string | undefined> => {
      if (!planner) return schema && (await readTyped(text, schema)).problem;
      const { tasks, problems } = await planner.read(text);
      return tasks.length === 0 && problems.length > 0 ? planProblem(problems) : undefined;
    };
    const { text } = await converse(agent, key, {
      ...this.brief,
      problemWith,
      ask: [...this.brief.ask, ...correction],
    });
    const result: JobResult = { output: text };

    const plan = await planner?.read(text);
    if (plan?.problems.length) {
      if (plan.tasks.length > 0) this.partPlan = { reading: plan, output: text };
      throw new AttemptFailure('validation', planProblem(plan.problems), { output: text });
    }
    this.partPlan = undefined;
    if (schema) {
      const reading = await readTyped(text, schema);
      if (reading.problem !== undefined) throw new AttemptFailure('validation', reading.problem, { output: text });
      Object.assign(result, { data: reading.value, output: JSON.stringify(reading.value) });
    }
    return this.assess(key, result, plan);
  }

  /** Puts a well-formed result to the judge, the back-edges and the verifiers. Throws `AttemptFailure` if it falls. */
  private async assess(key: string, result: JobResult, plan?: PlanReading): Promise<JobResult> {
    const { agent } = this;
    const { job, task, mandate } = this.assignment;
    const submission: Submission = {
      mandate,
      output: result.output as string,
      criteria: task.success_criteria,
      context: this.brief.context ?? [],
    };
    const edges = task.back_edges ?? [];
    const judgement = needsJudge(task) ? await judge(agent, `${key}.judge.`, submission) : undefined;
    if (judgement) Object.assign(job.partial, { score: judgement.score, notes: judgement.notes });

    const holding = edges.flatMap(({ condition }, index) =>
      holds(condition, submission.output, judgement) ? index : [],
    );
    const firedLoop = holding.find((index) => !job.input.spentLoops?.includes(index));
    if (firedLoop !== undefined) return { ...result, facts: { firedLoop } satisfies TaskFacts };
    // An `always` edge that has run its course says nothing against the work, so verifiers still see it.
    const exhausted = holding.some((index) => edges[index]?.condition.type !== 'always');
    if (holding.length > 0) Object.assign(result, { loopExhausted: true, reason: 'its loop ran out' });
    if (holding.length === 0 && judgement && judgement.score < PASS_MARK) {
      const message = [`The work scored ${judgement.score}, and ${PASS_MARK} passes.`, ...judgement.notes].join('\n');
      throw new AttemptFailure('validation', message, {
        output: submission.output,
        signature: judgement.unmet.join() || undefined,
      });
    }
    if (task.verification && !exhausted) await this.putToVerifiers(`${key}.verifier.`, submission);
    return plan ? this.withPlan(result, plan) : result;
  }

  private async putToVerifiers(key: string, submission: Submission): Promise<void> {
    const { job, task } = this.assignment;
    // Claims about files can only be checked against the files.
    const tools = job.partial.basis?.reads ? await toolsetFor(job.bench, { readOnly: true }) : undefined;
    const panel = {
      settings: task.verification as NonNullable<Task['verification']>,
      persona: this.verifier as Persona,
      tools,
    };
    const { passed, findings } = await verify(this.agent, key, submission, panel);
    if (passed) return;
    const message = ['Verification failed.', ...findings.map((finding) => `- ${finding}`)].join('\n');
    throw new AttemptFailure('verification', message, { output: submission.output });
  }

  private async withPlan(result: JobResult, reading: PlanReading): Promise<JobResult> {
    const { tasks, planned } = await (this.planner as Planner).complete(reading);
    return { ...result, data: tasks, facts: { planned } satisfies TaskFacts };
  }
}

function planProblem(problems: string[]): string {
  const more = problems.length > 10 ? [`And ${problems.length - 10} more.`] : [];
  return ['The plan cannot be used as it is.', ...problems.slice(0, 10), ...more].join('\n');
}

function holds(condition: Condition, output: string, judgement?: Judgement): boolean {
  switch (condition.type) {
    case 'always':
      return true;
    case 'criteria_missing':
      return !!judgement?.unmet.length;
    case 'score_below':
      return !!judgement && judgement.score < condition.score;
    case 'output_contains':
      return output.includes(condition.text);
  }
}
