import type { Config } from '../config/types.ts';
import { contains } from '../tools/workspace-path.ts';
import type { Query } from './database.ts';

/** What a worker offers. */
export interface Profile {
  /** For messages. */
  name: string;
  namespace: string;
  /** Workers with the same models and workspaces share a task queue. */
  queue: string;
  /** Jobs at once. */
  jobs: number;
  /** The names under `models` in its config, and each of its providers as `name/`. */
  models: string[];
  /** Folders that it serves, with all that is below them. */
  workspaces: string[];
  deadAfterMs: number;
}

export interface Member extends Profile {
  id: string;
  /** It has not been given up on, so it keeps the jobs that it holds. */
  live: boolean;
  /** It takes new ones. */
  ready: boolean;
  /** It is not ready, but was a moment ago, so it may be restarting. */
  awaited: boolean;
}

/**
 * Says that a worker is there, and gives up on those that have been silent for too long. Silence counts only while this
 * one has been reporting without a gap, so an outage of the database costs no worker its jobs.
 */
export async function report(
  query: Query,
  id: string,
  profile: Profile,
  state: 'ready' | 'leaving' | 'gone',
): Promise<void> {
  await query(
    `WITH me AS (
       INSERT INTO weir.workers AS w VALUES ($1, $2, $3, now(), now(), $4::float8 * interval '1 ms')
       ON CONFLICT (id) DO UPDATE SET state = $3, seen = now(),
         steady_since = CASE WHEN w.seen + w.dead_after / 2 > now() THEN w.steady_since ELSE now() END
       RETURNING steady_since AS since)
     UPDATE weir.workers SET state = 'gone' FROM me
     WHERE id <> $1 AND state <> 'gone' AND greatest(seen, since) + dead_after < now()`,
    [id, JSON.stringify(profile), state, profile.deadAfterMs],
  );
}

/** Every worker of the last day. */
export async function readRoster(query: Query, namespace: string): Promise<Member[]> {
  const rows = await query<{ id: string; profile: string; live: boolean; ready: boolean; lately: boolean }>(
    `SELECT id, profile, state <> 'gone' AS live, state = 'ready' AND seen + dead_after > now() AS ready,
       seen + 3 * dead_after > now() AS lately
     FROM weir.workers WHERE seen > now() - interval '1 day'`,
    [],
  );
  return rows
    .map(({ id, profile, live, ready, lately }) => {
      return { ...(JSON.parse(profile) as Profile), id, live, ready, awaited: !ready && (live || lately) };
    })
    .filter((member) => member.namespace === namespace);
}

/** Clears up after workers that are long gone, and ends the transactions of any that froze in the middle of one. */
export async function sweep(query: Query): Promise<void> {
  await query(
    `WITH workers AS (DELETE FROM weir.workers WHERE seen < now() - interval '1 day'),
       turns AS (DELETE FROM weir.turns WHERE worker NOT IN (SELECT id FROM weir.workers))
     SELECT pg_terminate_backend(pid) FROM pg_stat_activity
     WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL
       AND wait_event_type = 'Client' AND pid <> pg_backend_pid() AND application_name IN (
         SELECT 'weir ' || id FROM weir.workers WHERE seen + dead_after < now())`,
    [],
  );
}

export function serves({ workspaces }: Profile, workspace: string): boolean {
  return workspaces.some((folder) => contains(folder, workspace));
}

/** The names that mean nothing without this config: its aliases, and the providers that are not built in. */
export function ownNames({ models, providers }: Config): string[] {
  return [
    ...Object.keys(models).filter((name) => name !== 'default' && models[name]?.model !== undefined),
    ...Object.keys(providers).flatMap((name) =>
      name === 'default' || name === providers[name]?.type ? [] : `${name}/`,
    ),
  ];
}

/**
 * A model that one of `configs` names is for the workers whose config does. Any other name goes to a worker's default
 * provider, as it would on one machine.
 */
export function hasModel(worker: Profile, model: string | undefined, configs: { models: string[] }[]): boolean {
  const names = model === undefined || model === 'auto' ? ['default'] : [model, `${model.split('/')[0]}/`];
  const declares = ({ models }: { models: string[] }): boolean => names.some((name) => models.includes(name));
  return declares(worker) || !configs.some(declares);
}
