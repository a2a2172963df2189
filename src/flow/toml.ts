import { createRequire } from 'node:module';
import type * as Toml from 'smol-toml';
import { messageOf } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import { type Path, type Position, quote, type Report } from '../config/problems.ts';
import { pastingFault, plainLines, type Source } from '../config/source.ts';

/** One character each, so that quoting a bare placeholder moves nothing. Unicode reserves them for such use. */
const [OPEN, CLOSE] = ['\uFDD0', '\uFDD1'];

const TABLES = { flow: 'handoff', dag: 'dag' };

/** Reads a `[flow]` table, a `[dag]` table or flat keys. Gives undefined if the syntax is wrong. */
export function readToml(written: string, report: Report): Source | undefined {
  const text = plainLines(written);
  const { parse } = createRequire(import.meta.url)('smol-toml') as typeof Toml;
  const quoted = rewrite(text, (token) => (token.startsWith('{{') ? `'${OPEN}${token.slice(2, -2)}${CLOSE}'` : token));
  let root: Record<string, unknown>;
  try {
    root = JSON.parse(JSON.stringify(parse(quoted)).replaceAll(OPEN, '{{').replaceAll(CLOSE, '}}'));
  } catch (error) {
    const { line, column } = error as Toml.TomlError;
    const message = pastingFault(text.split('\n')[line - 1]) ?? `${messageOf(error).split('\n')[0]}.`;
    return void report.errorAt(line ? { line, column } : undefined, message);
  }
  const table = (['flow', 'dag'] as const).find((name) => isRecord(root[name]));
  let positions: Map<string, Place> | undefined;
  const placeOf = (steps: readonly unknown[]) => {
    positions ??= findKeys(quoted);
    return positions.get(steps.join('\0'));
  };
  const spelling = (path: Path) => (placeOf([table, ...path]) ?? placeOf(path))?.spelling;
  report.locate = (path, target) => {
    const candidates = path.flatMap((_, cut) => {
      const start = path.slice(0, path.length - cut);
      return table ? [[table, ...start], start] : [start];
    });
    const place = [...candidates, [table]].map(placeOf).find(Boolean);
    return place?.[target === 'key' ? 'key' : 'value'] ?? { line: 1, column: 1 };
  };
  if (!table) return { value: root, spelling };
  const { [table]: inner, ...outer } = root;
  for (const key of Object.keys(outer).filter((name) => Object.hasOwn(inner as object, name))) {
    report.error([key], `The key ${quote(key)} is given both inside and outside [${table}]. Keep one.`, 'key');
  }
  return { value: { kind: TABLES[table], ...outer, ...(inner as object) }, spelling };
}

/** Replaces each string, comment and bare placeholder. One pattern for a whole string would overflow on a long one. */
function rewrite(text: string, change: (token: string) => string): string {
  const starts = /"""|'''|["']|#.*|\{\{[^{}\n'"]{1,500}\}\}/g;
  const ends: Record<string, RegExp> = {
    '"""': /\\[\s\S]|"{3,5}/g,
    "'''": /'{3,5}/g,
    '"': /\\.|["\n]/g,
    "'": /['\n]/g,
  };
  let result = '';
  let done = 0;
  for (let start = starts.exec(text); start; start = starts.exec(text)) {
    const end = ends[start[0]];
    if (end) {
      end.lastIndex = starts.lastIndex;
      let found = end.exec(text);
      while (found?.[0].startsWith('\\')) found = end.exec(text);
      starts.lastIndex = found ? end.lastIndex : text.length;
    }
    result += text.slice(done, start.index) + change(text.slice(start.index, starts.lastIndex));
    done = starts.lastIndex;
  }
  return result + text.slice(done);
}

interface Place {
  key: Position;
  value: Position;
  /** A number whose last zero would be lost. */
  spelling?: string;
}

/** Where each table and key stands, which the parser does not tell. What is inside a value has the value's place. */
function findKeys(text: string): Map<string, Place> {
  const places = new Map<string, Place>();
  const lengths = new Map<string, number>();
  const blanked = rewrite(text, (token) => (/^#|\n/.test(token) ? token.replace(/./g, '~') : token));
  const split = (dotted: string) => dotted.split('.').map((key) => key.trim().replace(/^["']|["']$/g, ''));
  let table: Path = [];
  for (const [index, line] of blanked.split('\n').entries()) {
    const key = { line: index + 1, column: line.search(/\S|$/) + 1 };
    const header = /^\s*(\[\[?)([\w."' -]+)\]/.exec(line);
    const pair = /^([\w."' \t-]+)=\s*/.exec(line);
    if (header) {
      table = [];
      for (const [depth, step] of split(header[2] as string).entries()) {
        table = [...table, step];
        const name = table.join('\0');
        const adds = header[1] === '[[' && depth === split(header[2] as string).length - 1;
        if (adds) lengths.set(name, (lengths.get(name) ?? 0) + 1);
        if (lengths.has(name)) table = [...table, (lengths.get(name) as number) - 1];
        for (const known of [name, table.join('\0')]) if (!places.has(known)) places.set(known, { key, value: key });
      }
    } else if (pair) {
      const value = { line: key.line, column: pair[0].length + 1 };
      const spelling = /^\d+\.\d*0(?!\w)/.exec(line.slice(pair[0].length))?.[0];
      places.set([...table, ...split(pair[1] as string)].join('\0'), { key, value, spelling });
    }
  }
  return places;
}
