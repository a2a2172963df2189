import type { JsonSchema } from '../base/json.ts';
import { excerpt } from '../base/text.ts';
import type { FileRead } from '../journal/events.ts';
import type { Agent } from './agent.ts';
import { askJson } from './conversation.ts';
import type { Section } from './thread.ts';

import { batchBytes, batchFiles, type SourceFile, supplyFiles } from './workspace.ts';

/** Most serious first. */
export const SEVERITIES = ['critical', 'high', 'medium', 'low', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  /** The file that the model was reading, relative to the workspace. */
  file: string;
  /** Where the evidence stands. If it was not found: the line that the model gave, or null if it was shown no such line. */
  line: number | null;
  severity: Severity;
  category: string;
  description: string;
  evidence: string;
  /** The evidence is really in the text that was read. That does not make the description true. */
  confirmed: boolean;
}

type Claim = Omit<Finding, 'file' | 'confirmed'>;

/** The place comes before the verdict, so that a small model looks first. It gets no example: it would copy it. */
const CLAIM = {
  line: { type: 'integer' },
  evidence: { type: 'string' },
  description: { type: 'string' },
  category: { type: 'string' },
  severity: { type: 'string', enum: SEVERITIES },
};
const schemaFor = (maxItems: number): JsonSchema => ({
  type: 'object',
  properties: {
    findings: { type: 'array', maxItems, items: { type: 'object', properties: CLAIM, required: Object.keys(CLAIM) } },
  },
  required: ['findings'],
});
const FORMAT = `Reply with JSON alone: {"findings": [...]}, with an empty list if this file has nothing to report. Each finding has:
- "line": the number in front of the faulty line
- "evidence": the code on that line, copied exactly
- "description": what is wrong, in one sentence
- "category": the kind of fault, in a word or two
- "severity": ${SEVERITIES.join(', ')}`;

/** What one examination reads: a file, or a part of one that is too large for the model. */
export interface Piece {
  file: string;
  part?: FileRead['part'];
}

/** One file a piece, never several: a small model mixes them up, and a rerun could not tell which had changed. */
export function piecesOf(file: SourceFile, reader: Agent): Piece[] {
  return batchFiles([file], batchBytes(reader.window)).map(({ part }) => ({ file: file.path, part }));
}

/** A piece's numbered lines, or why they cannot be shown. */
export async function readPiece(agent: Agent, { file, part }: Piece): Promise<Section | { problem: string }> {
  const { job } = agent;
  const [section] = await supplyFiles(agent, 'file', [file], part);
  if (section && job.partial.files?.[0]?.path === file) return section;
  return { problem: section && !job.partial.files?.length ? section.text : 'It is no longer a file.' };
}

export interface Examination {
  system: string;
  /** What to look for. It goes first, since every file of a scan shares it. */
  goal: Section[];
  file: string;
  /** The file's numbered lines, from `readPiece`. */
  text: Section;
  /** What an earlier look found, from `showFinding`. */
  known?: string;
}

/**
 * Has the agent examine one file, and checks what it says against the text. A reply's list is bounded, since a small
 * model may repeat itself until its window is full; after a full list that reached new lines, it is asked for the rest.
 */
export async function examine(agent: Agent, { system, goal, file, text, known }: Examination): Promise<Finding[]> {
  const most = Math.min(40, Math.max(5, Math.floor(agent.window / 400)));
  const ask = `Examine ${file} for what you were told to look for, and report up to ${most} findings.\n${FORMAT}`;
  const locate = locator(text.text);
  const linesIn = (some: Finding[]): number => new Set(some.filter((each) => each.confirmed).map(placeOf)).size;
  let found: Finding[] = [];
  for (let page = 1; ; page++) {
    const reported = [known, ...found.map(showFinding)].filter(Boolean).join('\n');
    const { findings } = await askJson<{ findings: Claim[] }>(agent, page > 1 ? `page${page}.` : '', {
      system,
      context: [
        ...goal,
        text,
        ...(reported ? [{ title: 'Already reported, so leave these out', text: reported }] : []),
      ],
      ask: [{ title: 'Your task', text: ask }],
      schema: schemaFor(most),
    });
    const checked = findings
      .filter(({ description }) => description.trim())
      .map(({ line, severity, category, description, evidence }) => {
        const place = locate(evidence, line ?? 0);
        return { file, line: place.line, severity, category, description, evidence, confirmed: place.confirmed };
      });
    const before = linesIn(found);
    found = distinct([...found, ...checked]);
    if (findings.length < most || linesIn(found) === before) return found;
  }
}

const squeezed = (text: string): string => text.replace(/\s+/g, '');

/** Models miscount lines but copy well, so the quotation decides: its occurrence nearest to the line that was given. */
function locator(numbered: string): (evidence: string, given: number) => Pick<Finding, 'line' | 'confirmed'> {
  const lines: { number: number | null; end: number }[] = [];
  let whole = '';
  for (const row of numbered.split('\n')) {
    // A part of a file may begin in the middle of a very long line, whose number is in the part before.
    const [prefix = '', number] = /^(\d+)\t/.exec(row) ?? [];
    whole += squeezed(row.slice(prefix.length));
    lines.push({ number: number ? Number(number) : null, end: whole.length });
  }
  return (evidence, given) => {
    const undecorated = evidence.replace(/^\s*`+(?:\w*\n)?|`+\s*$/g, '').replace(/^[ ]*\d+[\t :|]/gm, '');
    const quote = [evidence, undecorated].map(squeezed).find((text) => text && whole.includes(text));
    if (!quote) return { line: lines.some(({ number }) => number === given) ? given : null, confirmed: false };
    let line: number | null = null;
    let row = 0;
    for (let at = whole.indexOf(quote); at >= 0; at = whole.indexOf(quote, at + quote.length)) {
      while ((lines[row]?.end as number) <= at) row++;
      const number = lines[row]?.number ?? null;
      if (line === null || (number !== null && Math.abs(number - given) < Math.abs(line - given))) line = number;
    }
    return { line, confirmed: true };
  };
}

export const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** For findings on one line. "Injection" and "sql-injection" are one fault; "injection" and "weak hash" are two. */
function sameFault(a: Finding, b: Finding): boolean {
  if (wordsOf(a.description).join() === wordsOf(b.description).join()) return true;
  const [ours, theirs] = [wordsOf(a.category), wordsOf(b.category)];
  const covers = (some: string[], all: string[]) => some.length > 0 && some.every((word) => all.includes(word));
  return a.line !== null && (covers(ours, theirs) || covers(theirs, ours));
}

/** Confirmed findings first, then the more serious. */
export function byImportance(a: Finding, b: Finding): number {
  return Number(b.confirmed) - Number(a.confirmed) || SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}

/** One finding for each fault, in the order in which they first appear. Of duplicates, the most important stands. */
export function distinct<T extends Finding>(findings: T[]): T[] {
  const faults: T[][] = [];
  const byPlace = new Map<string, T[][]>();
  for (const finding of findings) {
    const place = `${finding.line}:${finding.file}`;
    const there = byPlace.get(place) ?? [];
    byPlace.set(place, there);
    const fault = there.find((reports) => reports.some((other) => sameFault(other, finding)));
    if (fault) fault.push(finding);
    else {
      const reports = [finding];
      there.push(reports);
      faults.push(reports);
    }
  }
  return faults.map((reports) => reports.sort(byImportance)[0] as T);
}

export const placeOf = ({ file, line }: Finding): string => (line === null ? file : `${file}:${line}`);

/** A finding on one line, for prompts and reports. */
export function showFinding(finding: Finding): string {
  const { severity, category, description } = finding;
  return `- [${severity}] ${placeOf(finding)} (${excerpt(category, 60)}): ${description.replace(/\s+/g, ' ').trim()}`;
}
