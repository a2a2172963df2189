import type { Config } from './types.ts';

/** `name`, then each model that it stands for in turn. If the names go round in a circle, the last is a repeat. */
export function aliasChain(name: string, models: Config['models']): string[] {
  const chain = new Set([name]);
  for (const current of chain) {
    const next = models[current]?.model ?? current;
    if (next !== current && chain.has(next)) return [...chain, next];
    chain.add(next);
  }
  return [...chain];
}
