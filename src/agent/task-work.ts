import type { Persona } from '../config/types.ts';
import type { TaskFacts, TaskInput } from '../engine/dag-shape.ts';
import { needsJudge, toolsOfTask } from '../flow/agent-rules.ts';
import type { Condition, DagFlow, Task } from '../flow/types.ts';
import { workspaceLabel } from '../trust/label.ts';
import { Agent } from './agent.ts';
import { type Brief, converse } from './conversation.ts';
import { grantedWishes } from './grants.ts';
import { hooksFor, type InsightHooks, recallLesson, shareInsight } from './insights.ts';
import { type JobContext, type JobResult, stopsRun } from './job.ts';
import { readTyped } from './json-reply.ts';
import type { GeneratedTask, PlanReading } from './plan-reading.ts';
import { Planner } from './planner.ts';
import { type Attempt, AttemptFailure, GaveUp, withRetries } from './recovery.ts';
import { reusableResult } from './reuse.ts';
import { type Judgement, judge, PASS_MARK, type Submission, verify } from './review.ts';
import { labelOfPart, personasOf, type Scope } from './scope.ts';
import { readFeedback } from './task-inputs.ts';
import { inOrder, type Section } from './thread.ts';
import { type Toolset, toolsetFor } from './toolset.ts';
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

/**
 * Has the task's agent make attempts until one stands. An `await` costs a plain task more than most of its steps, so
 * here and below nothing is awaited for a feature that the task does not use.
 */
export async function work(assignment: Assignment): Promise<JobResult> {
  const { job, scope, task, persona, mandate } = assignment;
  const { bench, input } = job;
  const written = input.from?.kind !== 'plan';
  const wishes = written ? toolsOfTask(task, persona) : await grantedWishes(job, task, persona, assignment.grants);
  const agent = await Agent.create(job, {
    model: { name: task.model ?? persona.model },
    clearance: task.clearance,
    temperature: task.temperature ?? persona.temperature,
    maxTokens: task.max_tokens,
    clock: task.timeout === undefined ? undefined : new WorkClock(task.timeout, job.signal),
  });
  const feedback = input.feedback ? await readFeedback(job) : [];
  const files = task.file_tree ? await listSources(job) : undefined;
  if (task.files?.length) job.absorb(workspaceLabel(task.files[0]));
  agent.checkClearance();
  const hooks = scope.flow.insights ? await hooksFor(job, true) : bench.insights;
  const findTools = (): Promise<Toolset> =>
    toolsetFor(bench, { flow: scope.flow, mentions: mandate + persona.system_prompt, ...wishes });
  const toolless = wishes.tools?.length === 0;
  // In a rerun or a replay it may need no call, and a hook may keep it from its call for any length of time.
  const callsAtOnce = !bench.spec.rerunOf && !job.replays && hooks.length === 0;
  let tools = callsAtOnce && !toolless ? await findTools() : undefined;
  if (callsAtOnce && agent.model.concurrency !== Infinity) await agent.queueEarly();

  try {
    const given = task.files?.length
      ? await agent.briefly(supplyFiles(agent, 'given', task.files, (task as GeneratedTask).part, written))
      : [];
    const planner = task.generates_tasks ? new Planner(job, scope, task, files) : undefined;
    const ask = inOrder(instructionsFor(task, mandate), assignment.item, planner ? [planner.instructions] : []);
    const verifier =
      task.verification && personasOf(bench, scope.flow).get(task.verification.verifier_persona ?? task.specialist);
    if (verifier) job.absorb(labelOfPart(scope, verifier));
    // An item's result rests on that item, and not on the others in a written list.
    const own = task.for_each === undefined ? task : { ...task, for_each: undefined };
    const earlier = reusableResult(agent, {
      definition: [own, persona, verifier, planner?.instructions, input.spentLoops, bench.spec.allow],
      inputs: inOrder(assignment.inputs, feedback, typeof task.mandate === 'string' ? assignment.item : ask),
      supplied: files ? [...given, { text: JSON.stringify(files) }] : given,
    });
    const reused = earlier && (await earlier);
    if (reused) return reused;

    const tree = files
      ? [{ title: 'Files of the project', text: describeFiles(files, batchBytes(agent.window) / 2) }]
      : [];
    const lesson = hooks.length > 0 ? await recallLesson(agent, hooks, mandate) : [];
    if (!toolless) tools ??= await findTools();
    const brief: Brief = {
      system: persona.system_prompt,
      context: inOrder(assignment.inputs, tree, given, lesson, feedback),
      ask,
      tools,
      maxTurns: task.max_iterations,
      schema: planner?.schema ?? task.output_schema,
      problemWith: (text) => formProblem(text, task, planner),
    };
    return await new Attempts(assignment, agent, brief, planner, verifier).toResult(hooks);
  } finally {
    agent.leaveQueue();
  }
}

class Attempts {
  private readonly setbacks: string[] = [];
  /** The latest plan that had both usable and faulty tasks. */
  private partPlan?: { reading: PlanReading; output: string };

  constructor(
    private readonly assignment: Assignment,
    private readonly agent: Agent,
    private readonly brief: Brief,
    private readonly planner?: Planner,
    private readonly verifier?: Persona,
  ) {}

  async toResult(hooks: InsightHooks[]): Promise<JobResult> {
    const { job, task, mandate } = this.assignment;
    const experience = { specialist: task.specialist, mandate, setbacks: this.setbacks };
    try {
      const result = await withRetries(
        job,
        '',
        (attempt) => this.attempt(attempt),
        (failure) => this.noteSetback(failure),
      ).catch((error: unknown) => this.salvage(error));
      if (hooks.length > 0) await shareInsight(job, hooks, { ...experience, output: result.output });
      return result;
    } catch (error) {
      if (stopsRun(error) || job.signal.aborted || !(error instanceof Error)) throw error;
      await shareInsight(job, hooks, { ...experience, error: error.message });
      return { status: error instanceof GaveUp && error.circular ? 'skipped' : 'failed', error: error.message };
    }
  }

  private async noteSetback({ message, details: { cutOff = '' } }: AttemptFailure): Promise<void> {
    this.setbacks.push(message);
    const reading = await this.planner?.read(cutOff);
    if (reading?.tasks.length) this.partPlan = { reading, output: cutOff };
  }

  /** A planner that gave up may have left part of a plan, or the engine may do without one. */
  private salvage(error: unknown): Promise<JobResult> {
    if (!(error instanceof GaveUp)) throw error;
    if (this.partPlan) return this.assess('part', { output: this.partPlan.output }, this.partPlan.reading);
    if (!this.planner?.canDoWithoutPlan || error.failure.type === 'error') throw error;
    const problem = `all of it, and the engine shared out the files instead. ${error.failure.message}`;
    return this.withPlan({ output: '[]' }, { tasks: [], problems: [problem] });
  }

  private async attempt({ key, correction }: Attempt): Promise<JobResult> {
    const { agent, planner } = this;
    const { task } = this.assignment;
    const schema = task.output_schema;
    const brief = correction.length > 0 ? { ...this.brief, ask: [...this.brief.ask, ...correction] } : this.brief;
    const { text } = await converse(agent, key, brief);
    const result: JobResult = { output: text };

    const plan = planner && (await planner.read(text));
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
    const reviewed = task.success_criteria || task.back_edges || task.verification;
    return reviewed || plan ? this.assess(key, result, plan) : result;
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

async function formProblem(text: string, { output_schema }: Task, planner?: Planner): Promise<string | undefined> {
  if (!planner) return output_schema && (await readTyped(text, output_schema)).problem;
  const { tasks, problems } = await planner.read(text);
  return tasks.length === 0 && problems.length > 0 ? planProblem(problems) : undefined;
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
