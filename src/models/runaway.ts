/** A reply that ends sooner has cost little, and is never cut. */
const PATIENCE_MS = 20_000;
const KEPT = 8000;
const CHECK_EVERY = 200;
const SHORTEST_LOOP = 1000;
const REPEATS = 4;
const PROBE = 80;

/**
 * Watches a reply as it streams. Small models fall into saying one thing for ever, and would go on for many minutes
 * until their window is full. The function takes each piece, and gives true from when the reply is such a loop.
 */
export function watchForRunaway(now: () => number = Date.now): (piece: string) => boolean {
  const started = now();
  let tail = '';
  let unchecked = 0;
  let looping = false;
  return (piece) => {
    tail += piece;
    unchecked += piece.length;
    if (looping || unchecked < CHECK_EVERY) return looping;
    unchecked = 0;
    tail = tail.slice(-KEPT);
    looping = now() - started >= PATIENCE_MS && endsInLoop(tail);
    return looping;
  };
}

function endsInLoop(whole: string): boolean {
  // In a numbered list the numbers go up while all else repeats.
  const text = whole.replace(/^([ \t#*]*)\d+[.)] /gm, '$1').replace(/\n[ \t#*]*\d+[.)]?$/, '\n');
  const probe = text.slice(-PROBE);
  for (let at = text.length - PROBE, tries = 0; at > 0 && tries < 16; tries++) {
    at = text.lastIndexOf(probe, at - 1);
    const period = text.length - PROBE - at;
    const span = Math.max(SHORTEST_LOOP, period * REPEATS);
    if (at < 0 || span > text.length) return false;
    if (text.slice(-span, -period) === text.slice(period - span)) return true;
  }
  return false;
}
