/** A word or a number. Scripts that use no spaces count one word a character. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}])+/gu;

const SHORTEST_QUOTATION = 3;

/** A word holds no line break, so all of them can be folded at once, which is several times faster. */
function folded(words: string[]): string[] {
  return words.length > 0 ? words.join('\n').normalize('NFKC').toLowerCase().split('\n') : [];
}

export function wordsOf(text: string): string[] {
  return folded(text.match(WORD) ?? []);
}

const FILLERS = new Set('a an the on at in of by and is are was were has have had been its'.split(' '));

/** A text's words, less those that any retelling may add or leave out. */
export function tellingWords(text: string): Set<string> {
  return new Set(wordsOf(text).filter((word) => !FILLERS.has(word)));
}

export interface Span {
  start: number;
  end: number;
}

/**
 * Returns a function that finds a quotation in `text`: the same words in the same order, whatever the case, spacing
 * and punctuation. A quotation that is asked for again gives its next occurrence, if there is one.
 */
export function quotationFinder(text: string): (quote: string) => Span | undefined {
  const written = text.match(WORD) ?? [];
  const words = folded(written);
  let reached = 0;
  const ends = written.map((word) => (reached = text.indexOf(word, reached) + word.length));
  const given = new Map<string, number>();
  return (quote) => {
    const wanted = wordsOf(quote);
    const key = wanted.join(' ');
    const previous = given.get(key);
    const isAt = (index: number) => wanted.every((word, offset) => words[index + offset] === word);
    const next = words.findIndex((word, index) => word === wanted[0] && index > (previous ?? -1) && isAt(index));
    const index = next >= 0 ? next : previous;
    if (index === undefined) return undefined;
    const start = (ends[index] as number) - (written[index] as string).length;
    const span = { start, end: ends[index + wanted.length - 1] as number };
    // A word or two prove nothing, unless they are all that their sentence says.
    const sentence = sentenceAround(text, span);
    if (wanted.length < Math.min(SHORTEST_QUOTATION, wordsOf(text.slice(sentence.start, sentence.end)).length)) return;
    given.set(key, index);
    return span;
  };
}

/** The one sentence that holds every word of a quotation which a model has rearranged. */
export function sentenceHolding(text: string, quote: string): Span | undefined {
  const wanted = [...tellingWords(quote)];
  const ends = [...[...text.matchAll(SENTENCE_END)].map((end) => end.index + end[0].length), text.length];
  const holders = ends.flatMap((end, index) => {
    const sentence = text.slice(ends[index - 1] ?? 0, end);
    const words = tellingWords(sentence);
    return wanted.every((word) => words.has(word)) ? { start: end - sentence.trimStart().length, end } : [];
  });
  return wanted.length >= SHORTEST_QUOTATION && holders.length === 1 ? holders[0] : undefined;
}

/** A sentence ends at its stop, at a blank line, or at a line break that is not followed by a small letter. */
const SENTENCE_END =
  /(?<!\b(?:\p{L}|Mrs?|Ms|Dr|St|No|Lt|Col|Gen|Sgt|Capt|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec))[.!?]["”')]?(?=\s+(?!\p{Ll})|$)|[。！？]|\n(?=[ \t]*\n)|(?<!\b(?:on|at|by|of|since|from|until|the|and|in|to)[ \t]*|,[ \t]*)\n(?![ \t]*\p{Ll})/gu;

const SENTENCE_REACH = 400;

/** Widens a span to whole sentences, so that a quotation cannot lose its "not" or its "denied that". */
export function sentenceAround(text: string, span: Span): Span {
  const from = Math.max(0, span.start - SENTENCE_REACH);
  const to = Math.min(text.length, span.end + SENTENCE_REACH);
  const ends = [...text.slice(from, to).matchAll(SENTENCE_END)].map((end) => from + end.index + end[0].length);
  const start = ends.findLast((end) => end <= span.start) ?? (from === 0 ? 0 : span.start);
  const end = ends.find((each) => each >= span.end) ?? (to === text.length ? to : span.end);
  const sentence = text.slice(start, end);
  const bullet = /^[\s#>*•-]*/.exec(sentence)?.[0].length ?? 0;
  return { start: Math.min(span.start, start + bullet), end: start + sentence.trimEnd().length };
}

const NEGATIONS = new Set([
  'no',
  'not',
  'never',
  'none',
  'without',
  'denied',
  'denies',
  'false',
  't',
  'rumour',
  'rumor',
]);

export const isNegated = (text: string): boolean => wordsOf(text).some((word) => NEGATIONS.has(word));

export const numbersIn = (text: string): string[] =>
  (text.replace(/(?<=\d),(?=\d{3})/g, '').match(/\d+/g) ?? []).map((digits) => digits.replace(/^0+(?=\d)/, ''));

/**
 * Whether a description only shortens its quotation: the same negation, and its words in the same order. With words
 * free to move, "the strike ended with a pay deal" would support "pay deal ended".
 */
export function isSupportedBy(description: string, quote: string): boolean {
  const said = wordsOf(description).filter((word) => !FILLERS.has(word));
  const quoted = wordsOf(quote).values();
  const comesNext = (word: string) => {
    for (let next = quoted.next(); !next.done; next = quoted.next()) if (next.value === word) return true;
    return false;
  };
  return said.length > 0 && said.every(comesNext) && isNegated(description) === isNegated(quote);
}
