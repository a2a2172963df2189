import { isRecord } from '../base/json.ts';
import { type Path, quote, type Report } from '../config/problems.ts';
import { SOURCE_LIMITS } from '../config/source.ts';
import { type Binding, COMPUTED, PARAMETER_NAME, UNKNOWN } from './parameters.ts';
import type { Template } from './types.ts';

const PLACEHOLDER = /\{\{([^{}]{1,2000})\}\}/g;
const WHOLE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);
/** The closing quote is optional, so that a string left open is passed over once, not once for each quote in it. */
const STRING_OR_PLACEHOLDER = new RegExp(`"(?:[^"\\\\]|\\\\.)*"?|'(?:[^'\\\\]|\\\\.)*'?|${PLACEHOLDER.source}`, 'g');

/** Other text between double braces, such as JSX or another tool's template, is not ours to evaluate. */
const USES_SCOPE = /(?<![\w.'"])(?:params|tasks)[.[]/;
const USES_ITEM = /(?<![\w.'"])(?:item|index)\b/;

const LONGEST_EXPRESSION = 100_000;
const MOST_INSERTED = 100_000_000;

const reference = (name: string) => `params[${JSON.stringify(name)}]`;

/** Fills `{{ name }}` in text that is already parsed, in one pass, so that a value is never read as anything else. */
export class Placeholders {
  constructor(
    readonly bindings: ReadonlyMap<string, Binding>,
    private readonly report: Report,
    /** Characters that parameters have added, to this flow and the others loaded with it. */
    private readonly totals: { inserted: number },
  ) {}

  /** For a field that is fixed once the flow is loaded. Undefined if it needs a value that is not known. */
  text(text: string, path: Path): string | undefined {
    if (!text.includes('{{')) return text;
    let known = true;
    const filled = text.replace(PLACEHOLDER, (written, inside: string) => {
      const name = this.#parameter(inside);
      const value = name === undefined ? undefined : this.bindings.get(name);
      if (value !== undefined && typeof value !== 'symbol') return this.#insert(value, path);
      if (value === undefined) return this.#leave(written, inside, path);
      if (value === COMPUTED && path.at(-1) !== 'description') {
        const message = `${quote(written)} is computed while running, so it can be used only in a mandate, a node's system_prompt, "when", "for_each" or "with".`;
        this.report.error(path, message, { text: written });
      }
      known = false;
      return written;
    });
    return known ? filled : undefined;
  }

  /** For a field that may keep holes for the running flow to fill. `looping`: `item` and `index` are in reach. */
  template(text: string, path: Path, looping = false): Template {
    if (!text.includes('{{')) return text;
    const parts: Exclude<Template, string> = [];
    let literal = '';
    let end = 0;
    for (const { 0: written, 1: inside = '', index } of text.matchAll(PLACEHOLDER)) {
      const part = this.#part(written, inside, path, looping);
      literal += text.slice(end, index);
      end = index + written.length;
      if (typeof part === 'string') literal += part;
      else {
        parts.push(literal, part);
        literal = '';
      }
    }
    literal += text.slice(end);
    return parts.length === 0 ? literal : [...parts, literal].filter((part) => part !== '');
  }

  /** For CEL. A placeholder becomes a reference to its parameter, so that no value can change the expression. */
  expression(text: string, path: Path): string {
    if (text.length > LONGEST_EXPRESSION) {
      this.report.error(path, `An expression may have at most ${LONGEST_EXPRESSION} characters.`);
      return 'dyn(0)';
    }
    const rewrite = (written: string, inside: string | undefined) => {
      if (inside !== undefined) {
        const name = this.#parameter(inside);
        return name === undefined ? `(${inside.trim()})` : reference(name);
      }
      const mark = written[0];
      const joined = written.replace(PLACEHOLDER, (placeholder, quoted: string) => {
        const name = this.#parameter(quoted);
        if (name === undefined) return this.#leave(placeholder, quoted, path);
        return `${mark} + string(${reference(name)}) + ${mark}`;
      });
      return joined === written ? written : `(${joined})`;
    };
    return text.replace(STRING_OR_PLACEHOLDER, rewrite).trim();
  }

  /** For free-form data. A placeholder that stands alone keeps the type of its parameter. */
  data(value: unknown, path: Path): unknown {
    if (path.length > SOURCE_LIMITS.depth) {
      throw new RangeError(`Values are nested more than ${SOURCE_LIMITS.depth} deep.`);
    }
    if (Array.isArray(value)) return value.map((item, index) => this.data(item, [...path, index]) ?? null);
    if (isRecord(value)) {
      const entries = Object.entries(value).map(([key, item]) => [
        this.text(key, path) ?? key,
        this.data(item, [...path, key]),
      ]);
      return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
    }
    if (typeof value !== 'string') return value;
    const alone = this.alone(value);
    return typeof alone === 'number' || typeof alone === 'boolean' ? alone : (this.text(value, path) ?? value);
  }

  /** The value of the parameter that `text` consists of, if it is one placeholder and nothing else. */
  alone(text: string): Binding | undefined {
    if (!text.startsWith('{{')) return undefined;
    const name = this.#parameter(WHOLE_PLACEHOLDER.exec(text)?.[1] ?? '');
    return name === undefined ? undefined : this.bindings.get(name);
  }

  /** Whether `text` uses a parameter whose value a check has to do without. */
  lacksValue(text: string): boolean {
    return [...text.matchAll(PLACEHOLDER)].some(
      ([, inside = '']) => this.bindings.get(this.#parameter(inside) ?? '') === UNKNOWN,
    );
  }

  #part(written: string, inside: string, path: Path, looping: boolean): string | { expression: string } {
    const expression = inside.trim();
    const name = this.#parameter(inside);
    if (name === undefined) {
      const ours = USES_SCOPE.test(expression) || (looping && USES_ITEM.test(expression));
      return ours ? { expression } : this.#leave(written, inside, path);
    }
    if (looping && (expression === 'item' || expression === 'index')) {
      const message = `${quote(written)} could mean the parameter or the ${name} of "for_each". Rename the parameter.`;
      this.report.error(path, message, { text: written });
    }
    const value = this.bindings.get(name) as Binding;
    if (value === COMPUTED) return { expression: reference(name) };
    return value === UNKNOWN ? written : this.#insert(value, path);
  }

  #parameter(inside: string): string | undefined {
    const name = inside.trim();
    return [name, name.replace(/^params\./, '')].find((candidate) => this.bindings.has(candidate));
  }

  #insert(value: string | number | boolean, path: Path): string {
    const text = String(value);
    const before = this.totals.inserted;
    this.totals.inserted += text.length;
    if (this.totals.inserted <= MOST_INSERTED) return text;
    if (before <= MOST_INSERTED) {
      this.report.error(path, `Parameters add more than ${MOST_INSERTED / 1e6} million characters to the flow.`);
    }
    return '…';
  }

  #leave(written: string, inside: string, path: Path): string {
    const name = inside.trim();
    if (!PARAMETER_NAME.test(name)) return written;
    const fix = /^(item|index|tasks)\b/.test(name)
      ? 'Results of tasks, and "item" and "index" under "for_each", can be used in a mandate or in "with".'
      : this.bindings.size > 0
        ? this.report.suggest(name, this.bindings.keys())
        : 'Declare it under "parameters" to give it a value.';
    this.report.warn(path, `${quote(written)} names no parameter, so it stays as text. ${fix}`, { text: written });
    return written;
  }
}
