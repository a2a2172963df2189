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
import { type Path, type Position, Report, type Target } from './problems.ts';
import { pastingFault, plainLines, SOURCE_LIMITS, type Source } from './source.ts';
import { quickNodes } from './yaml-nodes.ts';
import { Converter, keyText, mask, TOO_DEEP, unmask } from './yaml-values.ts';

const ADVICE: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'If this is text with a colon in it, quote it or put it under "|".',
  MULTILINE_IMPLICIT_KEY: 'Check the indentation, and that each key is followed by a colon and a space.',
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_DQ_ESCAPE: 'Use single quotes around text with backslashes.',
  UNEXPECTED_TOKEN: 'If this is text that starts with a quote or a bracket, quote all of it or put it under "|".',
};

const TOO_DENSE = `The file has more than ${SOURCE_LIMITS.tokens} keys, values, marks and gaps between them.`;

/** Characters. Below this, the quicker parser takes longer to load than it saves. */
const LONG_TEXT = 20_000;

/**
 * Reads YAML or JSON, and teaches `report` where each value stands. `{{ … }}` is text wherever it is written.
 * Gives undefined if the syntax is wrong.
 */
export function readYaml(written: string, report: Report): Source | undefined {
  return (written.length > LONG_TEXT && readQuickly(written, report)) || readFully(written, report);
}

/** Gives what `readFully` would, or else undefined and reports nothing: every message and position comes from there. */
export function readQuickly(written: string, report: Report): Source | undefined {
  const root = quickNodes(mask(plainLines(written)));
  let faulty = false;
  // Aliases that multiply are given up on early, so that they are not expanded to the limit twice.
  const mostValues = Math.min(SOURCE_LIMITS.values, written.length);
  const source = root && new Converter(() => (faulty = true), mostValues).read(root);
  if (!source || faulty) return undefined;
  let full: Report | undefined;
  report.locate = (path, target) => {
    if (!full) {
      full = new Report();
      readFully(written, full);
    }
    return full.locate(path, target);
  };
  return source;
}

export function readFully(written: string, report: Report): Source | undefined {
  const text = plainLines(written);
  const lines = new LineCounter();
  const position = (offset = 0): Position => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const tokens = tokenise(mask(text), lines);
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
  const source = converter.read(document.contents);
  for (const path of source ? converter.cutShort : []) {
    report.warn(path, 'YAML reads " #" as the start of a comment, so this text ends there. Quote it to keep the rest.');
  }
  return source;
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

function explain({ code, message }: YAMLError): string {
  if (code === 'TAG_RESOLVE_FAILED') return 'YAML reads a leading "!" as a tag. Put the value in quotes.';
  return `${unmask(message).slice(0, 200)}. ${ADVICE[code] ?? ''}`.trimEnd();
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
