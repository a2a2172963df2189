import {
  type Alias,
  Composer,
  CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  type YAMLError,
} from 'yaml';
import { isRecord } from '../base/json.ts';
import { type Path, type Position, quote, type Report, type Target } from './problems.ts';
import { pastingFault, plainLines, SOURCE_LIMITS, type Source } from './source.ts';

/** Stand-ins for the braces of a placeholder, which YAML would read as a mapping. Unicode reserves them for such use. */
const [OPEN, CLOSE] = ['\uFDD0\uFDD0', '\uFDD1\uFDD1'];

/** Quotes must pair up inside, so that a match cannot start in a JSON string and end outside it. */
const PLACEHOLDER = /\{\{((?:[^{}\n"']|"[^{}\n"]*"|'[^{}\n']*'){1,500})\}\}/g;

const ADVICE: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'If this is text with a colon in it, quote it or put it under "|".',
  MULTILINE_IMPLICIT_KEY: 'Check the indentation, and that each key is followed by a colon and a space.',
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_DQ_ESCAPE: 'Use single quotes around text with backslashes.',
  UNEXPECTED_TOKEN: 'If this is text that starts with a quote or a bracket, quote all of it or put it under "|".',
};

const TOO_DEEP = `Values are nested more than ${SOURCE_LIMITS.depth} deep.`;
const TOO_DENSE = `The file has more than ${SOURCE_LIMITS.tokens} keys, values, marks and gaps between them.`;

class PastLimit extends Error {}

/**
 * Reads YAML or JSON, and teaches `report` where each value stands. `{{ … }}` is text wherever it is written.
 * Gives undefined if the syntax is wrong.
 */
export function readYaml(written: string, report: Report): Source | undefined {
  const text = plainLines(written);
  const lines = new LineCounter();
  const position = (offset = 0): Position => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const tokens = tokenise(text.replace(PLACEHOLDER, `${OPEN}$1${CLOSE}`), lines);
  if ('problem' in tokens) return void report.errorAt(position(tokens.offset), tokens.problem);
  // The library's check of keys is quadratic, so the converter makes its own.
  const composer = new Composer({ schema: 'core', resolveKnownTags: false, uniqueKeys: false });
  const [document, ...others] = composer.compose(tokens);
  if (!document) return { value: null };
  const second = others.find(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (second) report.errorAt(position(second.range[0]), 'A second document starts here. Keep one to a file.');
  // A tag that the library only warns about would swallow the start of a value such as `!done`.
  const errors = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
  // A tab makes the lines around it look wrong too.
  const tabs = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
  const explained = new Set<number>();
  for (const error of tabs.length > 0 ? tabs : errors) {
    const at = position(error.pos[0]);
    if (explained.has(at.line)) continue;
    explained.add(at.line);
    report.errorAt(
      at,
      pastingFault(text.slice(lines.lineStarts[at.line - 1], lines.lineStarts[at.line])) ?? explain(error),
    );
  }
  if (errors.length > 0) return undefined;

  const converter = new Converter((node, message) => report.errorAt(position(node.range?.[0]), message));
  report.locate = (path, target) => position(offsetOf(document.contents, path, target, converter.targets, text));
  try {
    const value = converter.convert(document.contents, []);
    for (const path of converter.cutShort) {
      report.warn(
        path,
        'YAML reads " #" as the start of a comment, so this text ends there. Quote it to keep the rest.',
      );
    }
    return { value, spelling: (path) => converter.spellings.get(path.join('\0')) };
  } catch (error) {
    if (error instanceof PastLimit) return undefined;
    throw error;
  }
}

/** The library's tokens, or the place at which the text went past a limit. */
function tokenise(text: string, lines: LineCounter): CST.Token[] | { offset: number; problem: string } {
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    // Each costs far more memory than the byte or two that it may take in the file.
    if (lexeme !== CST.SCALAR && ++count > SOURCE_LIMITS.tokens) return { offset: parser.offset, problem: TOO_DENSE };
    for (const token of parser.next(lexeme)) tokens.push(token);
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > SOURCE_LIMITS.depth + 2) return { offset: parser.offset, problem: TOO_DEEP };
  }
  return [...tokens, ...parser.end()];
}

const unmask = (text: string) =>
  text.includes(OPEN) || text.includes(CLOSE) ? text.replaceAll(OPEN, '{{').replaceAll(CLOSE, '}}') : text;
const keyText = (key: unknown) => (isScalar(key) ? unmask(key.source ?? String(key.value)) : undefined);

function explain({ code, message }: YAMLError): string {
  if (code === 'TAG_RESOLVE_FAILED') return 'YAML reads a leading "!" as a tag. Put the value in quotes.';
  return `${unmask(message).slice(0, 200)}. ${ADVICE[code] ?? ''}`.trimEnd();
}

/** Turns nodes into plain values. The library's own conversion searches the whole document for each alias. */
class Converter {
  readonly spellings = new Map<string, string>();
  /** Text such as `Fix issue #12`, whose end is probably not meant as a comment. */
  readonly cutShort: Path[] = [];
  readonly targets = new Map<Alias, Node>();
  readonly #anchors = new Map<string, Node>();
  #values = 0;

  constructor(private readonly fail: (node: Node, message: string) => void) {}

  convert(item: unknown, path: Path, copying = false): unknown {
    if (!item) return null;
    const node = item as Node;
    this.#count(node, path);
    if (isAlias(node)) {
      const target = this.targets.get(node) ?? this.#anchors.get(node.source);
      if (!target)
        return this.#stop(node, `No anchor is named ${quote(node.source)}. Quote text that starts with "*".`);
      this.targets.set(node, target);
      return this.convert(target, path, true);
    }
    if (node.anchor && !copying) this.#anchors.set(node.anchor, node);
    if (isSeq(node)) return node.items.map((child, index) => this.convert(child, [...path, index], copying));
    if (isScalar(node)) {
      if (node.type === 'PLAIN' && /^\w/.test(node.comment ?? '') && node.source?.includes(' '))
        this.cutShort.push(path);
      if (typeof node.value === 'string') return unmask(node.value);
      if (node.source && node.source !== String(node.value)) this.spellings.set(path.join('\0'), node.source);
      return node.value;
    }
    const own = new Map<string, unknown>();
    const merged: [string, unknown][] = [];
    for (const pair of node.items) {
      const key = keyText(pair.key);
      if (key === undefined) return this.#stop(node, 'A key must be plain text.');
      if (key === '<<') {
        // Earlier mappings win over later ones, and the mapping's own keys over all of them.
        for (const base of [this.convert(pair.value, [...path, key], copying)].flat().reverse()) {
          if (!isRecord(base)) return this.#stop(pair.key as Node, '"<<" must be followed by a mapping.');
          for (const entry of Object.entries(base)) merged.push(entry);
        }
      } else {
        if (own.has(key)) this.fail(pair.key as Node, `The key ${quote(key)} is given twice. Keep one.`);
        own.set(key, this.convert(pair.value, [...path, key], copying));
      }
    }
    return Object.fromEntries(merged.length > 0 ? [...merged, ...own] : own);
  }

  #count(node: Node, path: Path): void {
    if (path.length > SOURCE_LIMITS.depth) this.#stop(node, TOO_DEEP);
    // Long text weighs more, so that aliases cannot multiply it without bound.
    this.#values += 1 + (isScalar(node) ? (node.source?.length ?? 0) >> 5 : 0);
    if (this.#values > SOURCE_LIMITS.values) {
      this.#stop(node, `With its aliases expanded, the file has more than ${SOURCE_LIMITS.values} values.`);
    }
  }

  #stop(node: Node, message: string): never {
    this.fail(node, message);
    throw new PastLimit();
  }
}

/** Follows `path` as far as the document goes, so that a missing key is reported at the mapping that lacks it. */
function offsetOf(root: Node | null, path: Path, target: Target, aliases: Map<Alias, Node>, text: string) {
  let node: unknown = root;
  let key: unknown;
  for (const step of path) {
    const parent = isAlias(node) ? aliases.get(node) : node;
    const pair = isMap(parent) ? parent.items.findLast((item) => keyText(item.key) === String(step)) : undefined;
    const child = isSeq(parent) ? parent.items[Number(step)] : (pair?.value ?? pair?.key);
    if (!child) break;
    [node, key] = [child, pair?.key];
  }
  const [start = 0, end] = ((target === 'key' && key ? key : node) as Node | null)?.range ?? [];
  return typeof target === 'string' ? start : start + Math.max(0, text.slice(start, end).indexOf(target.text));
}
