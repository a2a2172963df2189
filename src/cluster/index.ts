import type { Journal } from '../journal/types.ts';
import type { Host } from '../runtime/host.ts';
import { PostgresJournal } from './postgres-journal.ts';
import { temporalSettings } from './temporal.ts';
import { TemporalRun } from './temporal-host.ts';
import { loadClientSdk, Workflows } from './workflows.ts';

export interface ClusterOptions {
  /** A PostgreSQL URL. */
  database: string;
  /** `HOST:PORT`. Without it, runs are stored in the database and carried out by this process. */
  temporal?: string;
  /** Where the `TEMPORAL_` variables are read. */
  env?: NodeJS.ProcessEnv;
}

/** The `journal` and `host` of a `Runner` whose runs go to a cluster. Model objects and function tools do not travel. */
export interface Cluster {
  journal: Journal;
  host?: Host;
  close(): Promise<void>;
}

export async function openCluster({ database, temporal, env = process.env }: ClusterOptions): Promise<Cluster> {
  const settings = temporal === undefined ? undefined : temporalSettings(temporal, env);
  if (settings) await loadClientSdk();
  const journal = await PostgresJournal.open(database);
  const workflows = settings && new Workflows(settings, journal.id);
  return {
    journal,
    host: workflows && ((sitting) => new TemporalRun(sitting, journal, workflows).toEnd()),
    async close() {
      await Promise.all([workflows?.close(), journal.close()]);
    },
  };
}
