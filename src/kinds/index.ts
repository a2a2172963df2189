import type { Kinds } from '../runtime/host.ts';

/** Each kind of run that is not a flow, loaded only when such a run starts or resumes. */
const LOADERS: Record<string, () => Promise<Kinds>> = {};

/** The `kinds` option for a `Runner` that can take up any stored run. */
export function allKinds(kind: string): Promise<Kinds> | undefined {
  return Object.hasOwn(LOADERS, kind) ? LOADERS[kind]?.() : undefined;
}
