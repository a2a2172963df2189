import type { Config } from '../config/types.ts';
import type { JobRecord } from '../journal/events.ts';
import type { Budget, RunLog, RunSpec } from '../journal/types.ts';
import type { Models } from '../models/types.ts';
import type { McpServers, Tool } from '../tools/types.ts';
import type { InsightHooks } from './insights.ts';

export interface BreakerSettings {
  failures: number;
  cooldownMs: number;
}

/** All that the jobs of one run share, in one process. */
export interface Workbench {
  runId: string;
  spec: RunSpec;
  budget: Budget;
  log: RunLog;
  config: Config;
  env: NodeJS.ProcessEnv;
  /** The data folder. */
  home: string;
  /** The config and journal in use, which no agent may read. */
  secretPaths: string[];
  models: Models;
  mcp: McpServers;
  /** A library user's tools. Those in `shared` are offered to every agent that has no exact tool list. */
  functionTools: { all: Tool[]; shared: Tool[] };
  insights: InsightHooks[];
  breaker: BreakerSettings;
  now(): number;
  /** For a rerun: the records of the earlier run, by task. */
  earlierRecords(): Promise<Map<string, JobRecord[]>>;
  /** See `cached`. */
  cache: Map<unknown, unknown>;
}

/** Computes a value once a run and process. A promise that rejects is forgotten. */
export function cached<T>(bench: Workbench, key: unknown, compute: () => T): T {
  if (bench.cache.has(key)) return bench.cache.get(key) as T;
  const value = compute();
  bench.cache.set(key, value);
  if (value instanceof Promise) value.catch(() => bench.cache.delete(key));
  return value;
}
