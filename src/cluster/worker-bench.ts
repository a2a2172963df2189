import { realpath } from 'node:fs/promises';
import type { Workbench } from '../agent/workbench.ts';
import { WeirError } from '../base/errors.ts';
import type { RunEvent } from '../journal/events.ts';
import type { RunLog, RunSpec } from '../journal/types.ts';
import type { BoundModel, Models } from '../models/types.ts';
import { openBench } from '../runtime/bench.ts';
import type { Kinds } from '../runtime/host.ts';
import type { Runner } from '../runtime/runner.ts';
import { Replaced } from './batch.ts';
import type { PostgresJournal } from './postgres-journal.ts';
import { readDefinition, readEvents } from './reads.ts';
import { hasModel, type Profile, readRoster, serves } from './roster.ts';
import { sharedLane } from './shared-lane.ts';

/** One worker process. */
export interface Site {
  id: string;
  profile: Profile;
  journal: PostgresJournal;
  /** Supplies the config, tools and kinds. It starts no run. */
  runner: Runner;
}

/** What the jobs of one run share on a worker. Each job gets the bench with a log of its own. */
export interface WorkerBench {
  bench: Workbench;
  kinds: Kinds;
  events(): Promise<RunEvent[]>;
}

/** The run's settings apply, but the config is the worker's own. What the worker lacks is a `setup` error on first use. */
export async function openWorkerBench({ id, profile, journal, runner }: Site, run: number): Promise<WorkerBench> {
  const { db } = journal;
  const [definition, roster] = await Promise.all([
    readDefinition(db.query, run),
    readRoster(db.query, profile.namespace),
  ]);
  if (!definition) throw new Replaced();
  const { baseUrl, concurrency } = runner.options;
  const settings = { baseUrl, concurrency, ...definition.settings };
  const spec = await onThisMachine(definition.spec, profile);
  const bench = openBench(
    { ...runner.equipment({}), lane: (endpoint, slots) => sharedLane(db, id, endpoint, slots) },
    { id: definition.id, spec, settings, journal, log: undefined as unknown as RunLog },
  );
  const { models } = bench;
  bench.models = {
    names: () => models.names(),
    close: () => models.close(),
    async resolve(choice) {
      const name = settings.model ?? choice.name;
      const byUrl = settings.baseUrl ?? (settings.model ? undefined : choice.url);
      return byUrl || hasModel(profile, name, [definition, ...roster])
        ? models.resolve(choice)
        : elsewhere(name ?? 'default');
    },
  } satisfies Models;

  const history: RunEvent[] = [];
  const events = async (): Promise<RunEvent[]> => {
    const after = history.length;
    const read = await readEvents(db.query, run, after);
    for (const event of read.slice(history.length - after)) history.push(event);
    return history;
  };
  return { bench, kinds: await runner.kindsFor(spec.kind), events };
}

/** A folder of the same name that the worker does not serve may hold anything, so its path is not even given out. */
async function onThisMachine(spec: RunSpec, profile: Profile): Promise<RunSpec> {
  const workspace = await realpath(spec.workspace).catch(() => undefined);
  if (workspace && serves(profile, workspace)) return { ...spec, workspace };
  return {
    ...spec,
    get workspace(): string {
      throw new WeirError('setup', `It does not serve ${spec.workspace}. Start a worker with that as --workspace.`);
    },
  };
}

/**
 * Another worker's model. A job here may address an agent that uses it, and that agent's own worker checks what it
 * reads. Making an agent of it here asks for its window, which declines the job.
 */
function elsewhere(name: string): BoundModel {
  return {
    name,
    clearance: 'secret',
    get contextWindow(): number {
      throw new WeirError('setup', `Its config has no model "${name}". Start a worker whose config has.`);
    },
  } as BoundModel;
}
