import { wordsOf } from './sitrep/quotation.ts';

interface Pattern {
  /** A word that all but settles it counts three times. A trailing `*` matches any ending. */
  strong: string[];
  weak: string[];
  /** The usual shape, in the outline's own terms. */
  hint: string;
  /** Which of the two Ask Sage models suits it. */
  model: 'light' | 'strong';
}

/** On a tie the earlier one wins, since it needs the more particular graph. */
export const PATTERNS = {
  batch_processing: {
    strong: ['batch*', 'bulk', 'iterat*', 'for each', 'for every', 'one by one', 'each one'],
    weak: ['list', 'each', 'every', 'multiple', 'all'],
    hint: 'one "for_each" step that holds the work on one item',
    model: 'light',
  },
  classification: {
    strong: ['classif*', 'categori*', 'category', 'route*', 'routing', 'triage*'],
    weak: ['sort', 'priority', 'type'],
    hint: 'one "route" step, with a route for each category',
    model: 'light',
  },
  conditional: {
    strong: ['if', 'whether', 'otherwise', 'depend*'],
    weak: ['condition*', 'check*', 'verif*', 'when', 'based on', 'else'],
    hint: 'one "check" step, with what to do for yes and for no',
    model: 'light',
  },
  extract_format: {
    strong: ['extract*', 'parse*', 'pull out'],
    weak: ['read', 'document*', 'file*', 'pdf*', 'csv', 'fields'],
    hint: 'one "extract" step that names the fields',
    model: 'strong',
  },
  multi_step: {
    strong: ['pipeline', 'finally'],
    weak: ['step*', 'sequence', 'then', 'first', 'next'],
    hint: 'several "ask" steps, each building on the one before',
    model: 'strong',
  },
  transform_chain: {
    strong: ['transform*', 'convert*', 'reformat*'],
    weak: ['format', 'map', 'change'],
    hint: 'one or two "ask" steps that reshape the input',
    model: 'light',
  },
  simple_qa: {
    strong: ['what is', 'how to'],
    weak: ['question*', 'answer*', 'explain*'],
    hint: 'one "ask" step',
    model: 'light',
  },
} satisfies Record<string, Pattern>;

export type PatternName = keyof typeof PATTERNS;

/** Names differ between Ask Sage instances. The config's `models` may map each of these keys to another. */
export const BUILDER_MODELS = { 'builder-light': 'gpt-4.1-mini', 'builder-strong': 'gpt-4.1' };

export interface PatternMatch {
  pattern: PatternName;
  /** The winner's share of the evidence, 0 to 1. */
  confidence: number;
}

const UNSURE: PatternMatch = { pattern: 'multi_step', confidence: 0.2 };

/** Picks a pattern by whole words. With no evidence it is `multi_step`, at low confidence. */
export function matchPattern(text: string): PatternMatch {
  const words = ` ${wordsOf(text).join(' ')} `;
  const count = (keywords: string[]) =>
    keywords.filter((keyword) => words.includes(keyword.endsWith('*') ? ` ${keyword.slice(0, -1)}` : ` ${keyword} `))
      .length;
  const scores = Object.entries(PATTERNS).map(([pattern, { strong, weak }]) => ({
    pattern: pattern as PatternName,
    score: 3 * count(strong) + count(weak),
  }));
  const total = scores.reduce((sum, { score }) => sum + score, 0);
  const [best] = scores.sort((a, b) => b.score - a.score);
  if (!best?.score) return UNSURE;
  return { pattern: best.pattern, confidence: Math.round((100 * best.score) / (total + 1)) / 100 };
}
