import { type Alias, isAlias, isScalar, isSeq, type Node, type YAMLMap } from 'yaml';
import { isRecord } from '../base/json.ts';
import { type Path, quote } from './problems.ts';
import { SOURCE_LIMITS, type Source } from './source.ts';

/** Stand-ins for the braces of a placeholder, which YAML would read as a mapping. Unicode reserves them for such use. */
const [OPEN, CLOSE] = ['\uFDD0\uFDD0', '\uFDD1\uFDD1'];

/** Quotes must pair up inside, so that a match cannot start in a JSON string and end outside it. */
const PLACEHOLDER = /\{\{((?:[^{}\n"']|"[^{}\n"]*"|'[^{}\n']*'){1,500})\}\}/g;

export const mask = (text: string) => text.replace(PLACEHOLDER, `${OPEN}$1${CLOSE}`);
export const unmask = (text: string) =>
  text.includes(OPEN) || text.includes(CLOSE) ? text.replaceAll(OPEN, '{{').replaceAll(CLOSE, '}}') : text;
export const keyText = (key: unknown) => (isScalar(key) ? unmask(key.source ?? String(key.value)) : undefined);

export const TOO_DEEP = `Values are nested more than ${SOURCE_LIMITS.depth} deep.`;

class Stopped extends Error {}

/** Turns nodes into plain values. The library's own conversion searches the whole document for each alias. */
export class Converter {
  /** Text such as `Fix issue #12`, whose end is probably not meant as a comment. */
  readonly cutShort: Path[] = [];
  readonly targets = new Map<Alias, Node>();
  readonly #spellings = new Map<string, string>();
  readonly #anchors = new Map<string, Node>();
  readonly #path: (string | number)[] = [];
  #values = 0;

  constructor(
    private readonly fail: (node: Node, message: string) => void,
    private readonly mostValues = SOURCE_LIMITS.values,
  ) {}

  /** Undefined after a mistake that leaves no value to go on with. */
  read(root: Node | null): Source | undefined {
    const spellings = this.#spellings;
    try {
      return { value: this.#convert(root, false), spelling: (path) => spellings.get(path.join('\0')) };
    } catch (error) {
      if (error instanceof Stopped) return undefined;
      throw error;
    }
  }

  #child(step: string | number, item: unknown, copying: boolean): unknown {
    this.#path.push(step);
    const value = this.#convert(item as Node | null, copying);
    this.#path.pop();
    return value;
  }

  #convert(node: Node | null, copying: boolean): unknown {
    if (!node) return null;
    this.#count(node);
    if (isAlias(node)) {
      const target = this.targets.get(node) ?? this.#anchors.get(node.source);
      if (!target) this.#stop(node, `No anchor is named ${quote(node.source)}. Quote text that starts with "*".`);
      this.targets.set(node, target);
      return this.#convert(target, true);
    }
    if (node.anchor && !copying) this.#anchors.set(node.anchor, node);
    if (isSeq(node)) return node.items.map((item, index) => this.#child(index, item, copying));
    if (!isScalar(node)) return this.#mapping(node, copying);
    const { value, source, comment } = node;
    if (comment && node.type === 'PLAIN' && /^\w/.test(comment) && source?.includes(' '))
      this.cutShort.push([...this.#path]);
    if (typeof value === 'string') return unmask(value);
    if (source && source !== String(value)) this.#spellings.set(this.#path.join('\0'), source);
    return value;
  }

  #mapping(node: YAMLMap, copying: boolean): unknown {
    const own: Record<string, unknown> = {};
    const merged: [string, unknown][] = [];
    for (const pair of node.items) {
      const key = keyText(pair.key);
      if (key === undefined) this.#stop(node, 'A key must be plain text.');
      if (key === '<<') {
        // Earlier mappings win over later ones, and the mapping's own keys over all of them.
        for (const base of [this.#child(key, pair.value, copying)].flat().reverse()) {
          if (!isRecord(base)) this.#stop(pair.key as Node, '"<<" must be followed by a mapping.');
          for (const entry of Object.entries(base)) merged.push(entry);
        }
      } else {
        if (Object.hasOwn(own, key)) this.fail(pair.key as Node, `The key ${quote(key)} is given twice. Keep one.`);
        const value = this.#child(key, pair.value, copying);
        // Assigning to this name would set the prototype.
        if (key === '__proto__')
          Object.defineProperty(own, key, { value, enumerable: true, writable: true, configurable: true });
        else own[key] = value;
      }
    }
    return merged.length > 0 ? { ...Object.fromEntries(merged), ...own } : own;
  }

  #count(node: Node): void {
    if (this.#path.length > SOURCE_LIMITS.depth) this.#stop(node, TOO_DEEP);
    // Long text weighs more, so that aliases cannot multiply it without bound.
    this.#values += 1 + (isScalar(node) ? (node.source?.length ?? 0) >> 5 : 0);
    if (this.#values > this.mostValues) {
      this.#stop(node, `With its aliases expanded, the file has more than ${this.mostValues} values.`);
    }
  }

  #stop(node: Node, message: string): never {
    this.fail(node, message);
    throw new Stopped();
  }
}
