import { excerpt } from '../../base/text.ts';
import {
  isNegated,
  isSupportedBy,
  quotationFinder,
  type Span,
  sentenceAround,
  sentenceHolding,
  tellingWords,
  wordsOf,
} from './quotation.ts';
import { countLines, type Section } from './sections.ts';
import { formatTiming, instantOf, type Timing, timeReader } from './time.ts';
import type { Citation, SitrepEvent } from './types.ts';

/** An event as a model reports it. */
export interface Claim {
  quote: string;
  what: string;
}

/** An event whose quotation was found. The span is the quotation's place in its source. */
export interface Finding extends Span {
  source: number;
  line: number;
  description: string;
}

export interface Findings {
  found: Finding[];
  gaps: string[];
}

interface Source {
  name: string;
  text: string;
}

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim();

/** Keeps the claims whose quotation is in the section. A description that says more than it is replaced by it. */
export function verifyClaims(claims: Claim[], section: Section, { name, text }: Source): Findings {
  const part = text.slice(section.start, section.end);
  const find = quotationFinder(part);
  const result: Findings = { found: [], gaps: [] };
  for (const { quote, what } of claims) {
    const exact = find(quote);
    const span = exact ?? sentenceHolding(part, quote);
    if (!span) {
      result.gaps.push(`Dropped, because its quotation is not in ${name}: "${excerpt(what || quote, 160)}"`);
      continue;
    }
    const { start, end } = sentenceAround(part, span);
    const quoted = oneLine(part.slice(start, end));
    result.found.push({
      source: section.source,
      start: section.start + start,
      end: section.start + end,
      line: section.line + countLines(part.slice(0, start)),
      description: exact && isSupportedBy(what, quoted) ? oneLine(what) : quoted,
    });
  }
  return result;
}

interface Candidate {
  event: SitrepEvent;
  finding: Finding;
  timing: Timing;
  words: Set<string>;
}

/** How many earlier events of the same day a new one is compared with, which keeps merging linear. */
const NEIGHBOURS = 100;

/** Dates the findings, merges those that report the same thing, and orders them by time. */
export function mergeFindings(findings: Finding[], sources: Source[]): { events: SitrepEvent[]; gaps: string[] } {
  const readers = new Map<number, ReturnType<typeof timeReader>>();
  const days = new Map<string, Candidate[]>();
  const identical = new Map<string, Candidate>();
  const kept: Candidate[] = [];
  const ambiguous = new Map<string, string>();
  for (const finding of findings.toSorted((a, b) => a.source - b.source || a.start - b.start)) {
    const { name, text } = sources[finding.source] as Source;
    const read = readers.get(finding.source) ?? timeReader(text);
    readers.set(finding.source, read);
    const timing = read(finding);
    if (timing.ambiguous && !ambiguous.has(name)) ambiguous.set(name, `line ${finding.line}: ${timing.ambiguous}`);
    const citation = { source: name, line: finding.line, quote: oneLine(text.slice(finding.start, finding.end)) };
    const event = { time: formatTiming(timing), description: finding.description, ...citation, also: [] };
    const candidate = { event, finding, timing, words: tellingWords(citation.quote) };

    const key = `${event.time} ${wordsOf(citation.quote).join(' ')}`;
    const date = formatTiming({ day: timing.day }) ?? '';
    const sameDay = days.get(date) ?? [];
    days.set(date, sameDay);
    const twin = identical.get(key) ?? sameDay.slice(-NEIGHBOURS).find((other) => retells(candidate, other));
    identical.set(key, twin ?? candidate);
    if (twin) absorb(twin, candidate, citation);
    else for (const list of [sameDay, kept]) list.push(candidate);
  }
  const year = kept.find(({ timing }) => timing.day?.year)?.timing.day?.year ?? 2000;
  const events = kept.sort((a, b) => instantOf(a.timing, year) - instantOf(b.timing, year)).map(({ event }) => event);
  const gaps = [...ambiguous].map(
    ([name, example]) =>
      `${name} has dates that could be day/month or month/day (${example}), so those events are undated. ` +
      'Write them as YYYY-MM-DD.',
  );
  return { events, gaps };
}

/** Another source says all that one says, and maybe more. Anything looser would merge "north gate" with "south gate". */
function retells(a: Candidate, b: Candidate): boolean {
  const [fewer, more] = a.words.size <= b.words.size ? [a.words, b.words] : [b.words, a.words];
  return (
    a.finding.source !== b.finding.source &&
    fewer.size >= 3 &&
    [...fewer].every((word) => more.has(word)) &&
    (!a.timing.clock || !b.timing.clock || a.event.time === b.event.time) &&
    isNegated(a.event.quote) === isNegated(b.event.quote)
  );
}

function absorb(twin: Candidate, { finding, event, timing }: Candidate, citation: Citation): void {
  const last = twin.event.also.at(-1) ?? twin.event;
  if (last.source !== citation.source || last.line !== citation.line) twin.event.also.push(citation);
  else if (twin.event.description !== finding.description) {
    // Two events in one sentence: the sentence tells both.
    twin.event.description = twin.event.quote;
  }
  if (timing.clock && !twin.timing.clock) [twin.timing, twin.event.time] = [timing, event.time];
}
