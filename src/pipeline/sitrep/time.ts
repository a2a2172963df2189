import { strict } from 'chrono-node/en';
import type { Span } from './quotation.ts';

interface Day {
  year?: number;
  month: number;
  day: number;
}

interface Clock {
  minutes: number;
  second?: number;
  /** Minutes east of UTC. */
  offset?: number;
}

/** What a stretch of text says about time. */
export interface Timing {
  day?: Day;
  clock?: Clock;
  /** A date such as 01/02/2024, in a source that does not show which comes first. */
  ambiguous?: string;
}

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const NUMERIC = /\b(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d\d)\b/g;
/** A military date-time group in UTC: 140615Z MAY 26. */
const GROUP = new RegExp(`\\b(\\d\\d)(\\d\\d)(\\d\\d)Z ?(${MONTHS.join('|')}) ?(\\d{4}|\\d\\d)\\b`, 'i');
const FOUR_DIGITS = /\b([01]\d|2[0-3])([0-5]\d)(Z\b| ?(?:hrs|hours)\b)/;
/** Cheap, since it is put to every line: chrono then reads only the few lines that matter. */
const DATE_HINT = new RegExp(
  `\\d[/.-]\\d\\d?[/.-]\\d|(?:${MONTHS.join('|')})[a-z]{0,6}[ .,/-]{1,2}\\d|\\d(?:st|nd|rd|th)?[ ./-]+(?:of )?(?:${MONTHS.join('|')})`,
  'i',
);
const LEADING_CLOCK = /^[\s[*-]{0,8}(\d\d?):(\d\d)/;
const LEADING_STAMP = /^[\s[*-]{0,8}(?:\d{6}Z ?\w{3} ?\d+|(?:\w{3} +)?\d[\dT:./ +Z-]{4,30})/;
const LONGEST_STAMP = 26;
const DAY = 86_400_000;
const LONGEST_HEADING = 80;

/**
 * Returns a function that dates a passage of `text`. A passage with no date of its own takes that of the heading above
 * it; one with only a time of day takes the last date before it; a missing year is that of a date nearby. Words such
 * as "yesterday" are never resolved, since nothing says when the text was written.
 */
export function timeReader(text: string): (span: Span) => Timing {
  const dayFirst = dayComesFirst(text);
  const marks = markLines(text);
  const firstYear = marks.find((mark) => mark.withYear);
  const timings = new Map<Mark, Timing>();
  const timingOf = (mark: Mark | undefined): Timing => {
    if (mark && !timings.has(mark)) timings.set(mark, readTiming(mark.line, dayFirst));
    return (mark && timings.get(mark)) ?? {};
  };
  return ({ start, end }) => {
    const here = lastAtOrBefore(marks, start);
    const stamp = here && start < here.start + here.line.length ? stampOf(here.line) : '';
    const own = readTiming(`${text.slice(start, end)} ; ${stamp}`, dayFirst);
    if (own.ambiguous) return own;
    const inherited = own.day ? own : timingOf(own.clock ? here?.dated : here?.heading);
    if (!inherited.day) return { ...own, ambiguous: inherited.ambiguous };
    const anchor = timingOf(here?.withYear ?? firstYear).day;
    const day = withYear(inherited.day, anchor);
    return { day: own.day || !own.clock ? day : later(day, here?.midnights ?? 0), clock: own.clock };
  };
}

/** ISO 8601, with only the parts that are known. */
export function formatTiming({ day, clock }: Timing): string | null {
  const two = (value: number) => String(value).padStart(2, '0');
  const hours = (minutes: number) => `${two(Math.floor(minutes / 60))}:${two(minutes % 60)}`;
  const date = day ? `${day.year ?? '-'}-${two(day.month)}-${two(day.day)}` : '';
  if (!clock) return date || null;
  const { minutes, second, offset } = clock;
  const zone = offset ? `${offset < 0 ? '-' : '+'}${hours(Math.abs(offset))}` : offset === 0 ? 'Z' : '';
  return `${date}T${hours(minutes)}${second ? `:${two(second)}` : ''}${zone}`;
}

/** For ordering. A date with no year counts as in `year`; no date counts as after every date. */
export function instantOf({ day, clock }: Timing, year: number): number {
  if (!day) return Number.MAX_SAFE_INTEGER;
  const minutes = (clock?.minutes ?? 0) - (clock?.offset ?? 0);
  return Date.UTC(day.year ?? year, day.month - 1, day.day, 0, minutes, clock?.second ?? 0);
}

/** A line with a date or a leading time, and the latest lines of each sort up to it. */
interface Mark {
  start: number;
  line: string;
  dated?: Mark;
  withYear?: Mark;
  heading?: Mark;
  /** How often the clock has passed midnight since `dated`. */
  midnights: number;
}

function markLines(text: string): Mark[] {
  const marks: Mark[] = [];
  let previousClock = 0;
  for (const { 0: whole, index } of text.matchAll(/[^\n]+/g)) {
    const line = whole.slice(0, 2000);
    const [hasDate, clock, isTitle] = [DATE_HINT.test(line), LEADING_CLOCK.exec(line), /^#{1,2} /.test(line)];
    if (!hasDate && !clock && !isTitle) continue;
    const mark: Mark = { midnights: 0, ...marks.at(-1), start: index, line };
    const minutes = clock ? Number(clock[1]) * 60 + Number(clock[2]) : 0;
    if (hasDate) Object.assign(mark, { dated: mark, midnights: 0 });
    else if (clock && previousClock - minutes > 13 * 60) mark.midnights++;
    if (hasDate || clock) previousClock = minutes;
    if (hasDate && (/\b(?:19|20)\d\d\b/.test(line) || GROUP.test(line))) mark.withYear = mark;
    if (isTitle || (hasDate && isDateHeading(line))) mark.heading = mark;
    marks.push(mark);
  }
  return marks;
}

/** A date that stands alone, or in a Markdown heading. "Date: ..." says when a letter was sent, not when things happened. */
function isDateHeading(line: string): boolean {
  if (line.length > LONGEST_HEADING) return false;
  return /^#{1,6} /.test(line) || ((line.match(/\p{L}{3,}/gu) ?? []).length <= 2 && !/:\s*\S/.test(line));
}

/** What dates a whole line: the time that a log entry begins with, or a table's cells that hold little but a time. */
function stampOf(line: string): string {
  const cells = line.split(/; | \| /).map((cell) => cell.replace(/^[^:]{1,40}: /, '').trim());
  if (cells.length > 1) return cells.filter((cell) => cell.length <= LONGEST_STAMP).join(' ; ');
  return LEADING_STAMP.exec(line)?.[0] ?? '';
}

function lastAtOrBefore(marks: Mark[], position: number): Mark | undefined {
  let [low, high] = [0, marks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((marks[middle] as Mark).start <= position) low = middle + 1;
    else high = middle;
  }
  return marks[low - 1];
}

function dayComesFirst(text: string): boolean | undefined {
  const orders = new Set<boolean>();
  for (const [, first, , second] of text.matchAll(NUMERIC)) {
    if (Number(first) > 12 !== Number(second) > 12) orders.add(Number(first) > 12);
  }
  return orders.size === 1 ? orders.has(true) : undefined;
}

function readTiming(text: string, dayFirst: boolean | undefined): Timing {
  const group = GROUP.exec(text);
  if (group) {
    const [day = 0, hour = 0, minute = 0, , year = 0] = group.slice(1).map(Number);
    const month = MONTHS.indexOf(group[4]?.toLowerCase() ?? '') + 1;
    return {
      day: { year: year < 100 ? 2000 + year : year, month, day },
      clock: { minutes: hour * 60 + minute, offset: 0 },
    };
  }
  const timing: Timing = {};
  // Given a fixed reference, chrono reads no clock.
  for (const result of strict.parse(text, new Date(Date.UTC(2000, 5, 1)))) {
    const isVerb = /\d (?:may|march)\b(?! \d)/.test(result.text);
    if (isVerb || [...result.tags()].some((tag) => tag.startsWith('result/relative'))) continue;
    const known = (part: Parameters<typeof result.start.get>[0]) =>
      result.start.isCertain(part) ? (result.start.get(part) ?? undefined) : undefined;
    const [month, day, hour] = [known('month'), known('day'), known('hour')];
    const [numeric] = result.text.matchAll(NUMERIC);
    const isFraction = !numeric && /(?<![\d/])\d\d?\/\d\d?(?![\d/])/.test(result.text);
    if (month && day && !isFraction && !timing.day && !timing.ambiguous) {
      // In "on 4 May 41 people left", 41 is not a year.
      const year = /\p{L}{3},? \d\d?$/u.test(result.text) ? undefined : known('year');
      const open = numeric && month !== day && day <= 12;
      const swap = open && (numeric[2] === '.' || dayFirst) && Number(numeric[1]) === month;
      if (open && numeric[2] !== '.' && dayFirst === undefined) timing.ambiguous = numeric[0];
      else timing.day = swap ? { year, month: day, day: month } : { year, month, day };
    }
    if (hour !== undefined && /\d:\d\d|\d ?[ap]\.?m\b/i.test(result.text)) {
      const minutes = hour * 60 + (known('minute') ?? 0);
      timing.clock ??= { minutes, second: known('second'), offset: known('timezoneOffset') };
    }
  }
  const plain = FOUR_DIGITS.exec(text);
  if (plain)
    timing.clock ??= { minutes: Number(plain[1]) * 60 + Number(plain[2]), offset: plain[3] === 'Z' ? 0 : undefined };
  return timing;
}

/** The year that puts `day` closest to `anchor`, so that "28 December" in a January report is last year's. */
function withYear(day: Day, anchor: Day | undefined): Day {
  if (day.year !== undefined || anchor?.year === undefined) return day;
  return { ...day, year: anchor.year - Math.round((day.month - anchor.month) / 13) };
}

function later(day: Day, days: number): Day {
  const date = new Date(Date.UTC(day.year ?? 2001, day.month - 1, day.day) + days * DAY);
  return days === 0
    ? day
    : { year: day.year && date.getUTCFullYear(), month: date.getUTCMonth() + 1, day: date.getUTCDate() };
}
