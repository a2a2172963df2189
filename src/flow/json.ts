import { Report } from '../config/problems.ts';
import { SOURCE_LIMITS, type Source } from '../config/source.ts';
import { readYaml } from '../config/yaml.ts';

/**
 * Reads strict JSON many times faster than the YAML parser does, which matters since large flows are written by
 * programs. That parser still supplies positions, if a problem needs one. Undefined: leave the whole text to it.
 */
export function readStrictJson(text: string, report: Report): Source | undefined {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  // `JSON.parse` drops a repeated key in silence. The pattern finds every key, and at worst some text besides.
  if (countKeys(value, 0) !== (text.match(/(?<!\\)"\s*:|\\\\"\s*:/g)?.length ?? 0)) return undefined;
  const slow = new Report();
  let parsed: { source?: Source } | undefined;
  const parse = () => {
    parsed ??= { source: readYaml(text, slow) };
    return parsed.source;
  };
  report.locate = (path, target) => parse() && slow.locate(path, target);
  return { value, spelling: (path) => parse()?.spelling?.(path) };
}

/** NaN past the limit of nesting. */
function countKeys(value: unknown, depth: number): number {
  if (depth > SOURCE_LIMITS.depth) return Number.NaN;
  if (typeof value !== 'object' || value === null) return 0;
  const items = Object.values(value);
  return items.reduce((sum, item) => sum + countKeys(item, depth + 1), Array.isArray(value) ? 0 : items.length);
}
