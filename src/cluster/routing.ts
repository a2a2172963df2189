import type { Persona } from '../config/types.ts';
import type { TaskInput } from '../engine/dag-shape.ts';
import type { Job } from '../engine/machine.ts';
import type { Definition } from './reads.ts';
import { hasModel, type Member, serves } from './roster.ts';

/** Temporal allows a workflow 2,000 pending activities, and revoked tickets linger among them. */
const MOST_ISSUED = 800;

/** A job is waiting in the queue whenever a worker frees a place. */
const ISSUED_A_PLACE = 2;

/** When this many workers of one queue have declined a job, the rest are taken to be no different. */
const MOST_DECLINES = 5;

/** What a job is expected to need. It is a guess that saves a detour: the worker declines a job that it cannot do. */
export interface Needs {
  model?: { name: string | undefined };
  workspace?: string;
}

/** The needs of the tasks and nodes that are written in the run's own flow. */
export function needsIn({ spec, settings }: Definition): (job: Job) => Needs {
  const { flow, workspace } = spec;
  const personas = new Map<string, Persona>(Object.entries({ ...spec.personas, ...flow?.personas }));
  const written = new Map<string, Needs>();
  for (const { id, model, specialist, tools, files } of flow?.kind === 'dag' ? flow.tasks : []) {
    const name = settings.model ?? model ?? personas.get(specialist)?.model;
    written.set(id, { model: { name }, workspace: tools?.length === 0 && !files ? undefined : workspace });
  }
  for (const { id, model_name, model_url } of flow?.kind === 'handoff' ? flow.nodes : []) {
    if (!model_url) written.set(id, { model: { name: settings.model ?? model_name } });
  }
  return ({ kind, scope, task, input }) => {
    const id = kind === 'task' ? (input as TaskInput).written : task;
    const needs = (scope === undefined && (kind === 'task' || kind === 'hop') && written.get(id)) || {};
    return settings.baseUrl ? { workspace: needs.workspace } : needs;
  };
}

/** Chooses task queues for the jobs of one run, so that none gets more than its workers can soon take. */
export class Router {
  private readonly places = new Map<string, number>();
  private readonly issued = new Map<string, number>();
  private total = 0;

  /** @param outstanding The queue of each job that is issued or held. */
  constructor(
    private readonly roster: Member[],
    outstanding: string[],
  ) {
    for (const { queue, jobs, ready } of roster)
      if (ready) this.places.set(queue, (this.places.get(queue) ?? 0) + jobs);
    for (const queue of outstanding) this.count(queue);
  }

  /** `later`: the workers that could do it are full, or restarting. `never`: each has declined it. */
  route(needs: Needs, declined: string[] = []): { queue: string } | 'later' | 'never' {
    if (this.total >= MOST_ISSUED) return 'later';
    const refusals = this.roster.flatMap(({ id, queue }) => (declined.includes(id) ? queue : []));
    const willing = this.roster.filter(
      ({ id, queue, ready, awaited }) =>
        (ready || awaited) &&
        !declined.includes(id) &&
        refusals.filter((each) => each === queue).length < MOST_DECLINES,
    );
    const likely = willing.filter(
      (worker) =>
        (!needs.model || hasModel(worker, needs.model.name, this.roster)) &&
        (needs.workspace === undefined || serves(worker, needs.workspace)),
    );
    if (willing.length === 0) return declined.length > 0 ? 'never' : 'later';
    const load = (queue: string): number => (this.issued.get(queue) ?? 0) / (this.places.get(queue) as number);
    const [queue] = (likely.length > 0 ? likely : willing)
      .flatMap(({ ready, queue }) => (ready ? queue : []))
      .sort((a, b) => load(a) - load(b));
    if (queue === undefined || load(queue) >= ISSUED_A_PLACE) return 'later';
    this.count(queue);
    return { queue };
  }

  private count(queue: string): void {
    this.issued.set(queue, (this.issued.get(queue) ?? 0) + 1);
    this.total++;
  }
}
