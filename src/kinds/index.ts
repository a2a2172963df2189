import type { Kinds } from '../runtime/host.ts';

/** Each kind of run that is not a flow, loaded only when such a run starts or resumes. */
const LOADERS: Record<string, () => Promise<Kinds>> = {
  improve: async () => (await import('../improve/kinds.ts')).IMPROVE_KINDS,
  pipeline: async () => (await import('../pipeline/kinds.ts')).PIPELINE_KINDS,
  workflow: async () => (await import('../pipeline/workflow-run.ts')).WORKFLOW_KINDS,
};

/** The `kinds` option for a `Runner` that can take up any stored run. */
export function allKinds(kind: string): Promise<Kinds> | undefined {
  return Object.hasOwn(LOADERS, kind) ? LOADERS[kind]?.() : undefined;
}
