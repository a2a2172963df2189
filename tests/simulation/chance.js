import { hash } from 'node:crypto';

/** A stream of choices that the same parts always give again. */
export function chance(...parts) {
  let state = hash('sha1', JSON.stringify(parts), 'buffer').readUInt32LE();
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { below, odds: (share) => next() < share, pick: (items) => items[below(items.length)] };
}
