import type { InsightHooks } from '../agent/insights.ts';
import type { BreakerSettings, Workbench } from '../agent/workbench.ts';
import type { Config } from '../config/types.ts';
import { unlessUnknownRun } from '../journal/contract.ts';
import type { JobRecord } from '../journal/events.ts';
import type { Journal, RunLog, RunSettings, RunSpec } from '../journal/types.ts';
import { createModels, type ModelsOptions } from '../models/registry.ts';
import { createMcpServers } from '../tools/mcp.ts';
import type { Tool } from '../tools/types.ts';

/** What a process brings to the runs that it works on. */
export interface Equipment extends Pick<ModelsOptions, 'model' | 'named' | 'onDownload' | 'onRetry' | 'lane'> {
  config: Config;
  env: NodeJS.ProcessEnv;
  home: string;
  secretPaths: string[];
  /** Offered to every agent that has no exact tool list. */
  tools?: Tool[];
  /** Given only to agents that name them. */
  namedTools?: Tool[];
  insights?: InsightHooks;
  breaker?: BreakerSettings;
  /** The clock for events and the circuit breaker. */
  now?: () => number;
}

export const allTools = ({ tools = [], namedTools = [] }: Equipment): Tool[] => [...tools, ...namedTools];

/** The workbench for one run. Close it with `closeBench`. */
export function openBench(
  equipment: Equipment,
  run: { id: string; spec: RunSpec; settings: RunSettings; log: RunLog; journal: Journal },
): Workbench {
  const { config, env, home, secretPaths, insights } = equipment;
  const { id, spec, settings, log, journal } = run;
  const { baseUrl, concurrency } = settings;
  let earlier: Promise<Map<string, JobRecord[]>> | undefined;
  return {
    runId: id,
    spec,
    budget: settings.budget ?? {},
    log,
    config,
    env,
    home,
    secretPaths,
    models: createModels({ ...equipment, model: equipment.model ?? settings.model, baseUrl, concurrency }),
    mcp: createMcpServers(config, env),
    functionTools: { all: allTools(equipment), shared: equipment.tools ?? [] },
    insights: insights ? [insights] : [],
    breaker: equipment.breaker ?? { failures: 5, cooldownMs: 60_000 },
    now: equipment.now ?? Date.now,
    earlierRecords: () => (earlier ??= recordsByTask(journal, spec.rerunOf?.run as string)),
    cache: new Map(),
  };
}

export async function closeBench({ models, mcp }: Workbench): Promise<void> {
  await Promise.allSettled([models.close(), mcp.close()]);
}

/** An earlier run that has been pruned meanwhile has nothing to offer. */
async function recordsByTask(journal: Journal, id: string): Promise<Map<string, JobRecord[]>> {
  const records = new Map<string, JobRecord[]>();
  const earlier = await journal.events(id).catch(unlessUnknownRun);
  for (const event of earlier?.events ?? []) {
    if (event.type === 'job_ended' && !records.get(event.task)?.push(event.record))
      records.set(event.task, [event.record]);
  }
  return records;
}
