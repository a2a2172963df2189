import { isRecord } from '../base/json.ts';
import type { RawCall } from './backend.ts';
import { parseJson, record } from './fields.ts';
import type { ToolSpec } from './types.ts';

/** How the common chat templates open a call: Hermes and Qwen, Qwen Coder, Granite, Llama, Mistral. */
const OPENING = /<tool_call>(?=\s*(?:[[{<]|$))|<function=[\w.-]+>|<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]/g;
const WRAPPERS = /<\/?tool_call>|<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]/;
/** A fenced block, a block quote, inline code or a string. An unclosed string matches too, so that it is read only once. */
const QUOTED =
  /^ {0,3}(```|~~~)[\s\S]*?(?:^ {0,3}\1|(?![\s\S]))|^ {0,3}>.*|`[^`\n]*`|"[^"\\\n]*(?:\\.[^"\\\n]*)*("?)/gm;
const FENCED = /^```\w*\n([\s\S]*)```$/;
const CALL_START =
  /^\[?\s*{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"/;

/**
 * Finds tool calls that a model wrote as text. Returns undefined for an ordinary answer, which may quote a call, and
 * `malformed` for an attempt that is incomplete, names a tool that was not offered, or is followed by more text.
 */
export function findProseCalls(
  text: string,
  tools: ToolSpec[],
): { text: string; calls: RawCall[] } | 'malformed' | undefined {
  const offered = (name: string | undefined) => tools.some((tool) => tool.name === name);
  const trimmed = text.trim();

  const fenced = FENCED.exec(trimmed)?.[1]?.trim();
  if (fenced && tools.length > 0 && (fenced.search(OPENING) === 0 || offered(CALL_START.exec(fenced)?.[1]))) {
    return 'malformed';
  }
  if (tools.length > 0 && /^[[{]/.test(trimmed)) {
    const calls = jsonCalls(trimmed);
    if (calls?.every((call) => offered(call.name))) return { text: '', calls };
    if (offered(CALL_START.exec(trimmed)?.[1])) return 'malformed';
  }

  const start = firstUnquoted(trimmed, OPENING);
  if (start === undefined) return undefined;
  const calls: RawCall[] = [];
  for (const piece of trimmed.slice(start).split(WRAPPERS)) {
    if (piece.trim() === '') continue;
    const found = jsonCalls(piece) ?? taggedCalls(piece.trim(), tools);
    if (!found?.every((call) => offered(call.name))) return 'malformed';
    calls.push(...found);
  }
  return calls.length > 0 ? { text: trimmed.slice(0, start).trim(), calls } : 'malformed';
}

/** Where `marker`, a global pattern, first occurs outside JSON, code, quotation marks and block quotes. */
export function firstUnquoted(text: string, marker: RegExp): number | undefined {
  if (text.search(marker) < 0 || parseJson(text) !== undefined) return undefined;
  const bare = text.replace(QUOTED, (quoted: string, _fence?: string, closing?: string) =>
    closing === '' ? quoted : ' '.repeat(quoted.length),
  );
  for (const { index } of text.matchAll(marker)) if (bare[index] !== ' ') return index;
  return undefined;
}

function jsonCalls(text: string): RawCall[] | undefined {
  const calls: RawCall[] = [];
  for (const item of [parseJson(text)].flat()) {
    const { name, arguments: given, parameters } = record(item);
    const value = given ?? parameters;
    if (typeof name !== 'string' || !(isRecord(value) || typeof value === 'string')) return undefined;
    calls.push({ name, arguments: value });
  }
  return calls.length > 0 ? calls : undefined;
}

/** `<function=NAME><parameter=KEY>VALUE</parameter></function>`, or the same with JSON between the function tags. */
function taggedCalls(text: string, tools: ToolSpec[]): RawCall[] | undefined {
  const blocks = elements(text, 'function');
  const calls: RawCall[] = [];
  for (const [name, body] of blocks ?? []) {
    const properties = record(tools.find((tool) => tool.name === name)?.parameters.properties);
    const entries = elements(body, 'parameter')?.map(([key, padded]) => {
      const value = padded.replace(/^\n|\n$/g, '');
      const isText = [record(properties[key]).type].flat().includes('string');
      return [key, isText ? value : (parseJson(value) ?? value)];
    });
    const value: unknown = entries ? Object.fromEntries(entries) : parseJson(body);
    if (!isRecord(value)) return undefined;
    calls.push({ name, arguments: value });
  }
  return blocks && calls;
}

/** The names and bodies in a text that is nothing but `<tag=NAME>BODY</tag>` elements. */
function elements(text: string, tag: string): [string, string][] | undefined {
  const pieces = text.split(`</${tag}>`);
  if (pieces.pop()?.trim() !== '') return undefined;
  const found: [string, string][] = [];
  for (const piece of pieces) {
    const [, name, body = ''] = new RegExp(`^\\s*<${tag}=([^>\\s]+)>([\\s\\S]*)$`).exec(piece) ?? [];
    if (!name || body.includes(`<${tag}=`)) return undefined;
    found.push([name, body]);
  }
  return found;
}
