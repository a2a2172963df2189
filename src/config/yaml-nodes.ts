import { createRequire } from 'node:module';
import type * as JsYaml from 'js-yaml';
import { Alias, isScalar, type Node, Pair, Scalar, type ScalarTag, Schema, YAMLMap, YAMLSeq } from 'yaml';
import { SOURCE_LIMITS } from './source.ts';

/** tests/config/yaml.test.js has examples of the forms that this file turns down. */
const DISPUTED = [
  /[\t\uFEFF]/,
  /^\.\.\./m,
  // An escaped line break before an empty line.
  /\\\n *\n/,
  // A line of comment before a comma or a closing bracket.
  /\n *#[^\n]*\n[ \n]*[\]},]/,
];

/** `#` and a word just after a text, which may call for a warning. */
const CLOSE_COMMENT = /[\s,]*#\w/y;

/** A value that is alone on its line, below a line that may be a comment. */
const UNDER_COMMENT = /(?<=#[^\n]*\n(?: *\n)* *)/y;

/** A key that begins its line. js-yaml also takes one that follows an item of a list, as in `- "a" b: c`. */
const LINE_START = /(?<=\n *["']?)/y;

/** What ends a key. `yaml` refuses one of more than 1,024 characters, with the spaces before its colon. */
const KEY_END = /["']? {0,9}:/y;
const LONGEST_KEY = 1000;

class Unusual extends Error {}

/**
 * The nodes that `yaml` would make of a text, less their positions and comments, by way of js-yaml's parser, which is
 * several times as fast. Undefined for a mistake, and for the rare forms that the two read differently.
 */
export function quickNodes(text: string): Node | undefined {
  if (text.endsWith(' ') || DISPUTED.some((form) => form.test(text)) || mayBeTooDense(text)) return undefined;
  const library: typeof JsYaml = createRequire(import.meta.url)('js-yaml');
  try {
    return new Builder(library, text).document();
  } catch (error) {
    if (error instanceof Unusual || error instanceof library.YAMLException) return undefined;
    throw error;
  }
}

/** A mark brings at most four tokens: itself, a value, and a gap on either side of that. */
function mayBeTooDense(text: string): boolean {
  const mark = /[-\n:,[\]{}#?&*!|>"']/g;
  let tokens = 4;
  while (tokens <= SOURCE_LIMITS.tokens && mark.test(text)) tokens += 4;
  return tokens > SOURCE_LIMITS.tokens;
}

function endsInBlankLine(block: string): boolean {
  const end = block.trimEnd().length;
  return end === 0 || block.includes('\n ', end);
}

class Builder {
  readonly #events: JsYaml.Event[];
  readonly #types = new Schema({ schema: 'core' }).tags.filter((tag): tag is ScalarTag => 'test' in tag);
  readonly #typed = new RegExp(this.#types.map(({ test }) => test?.source).join('|'));
  /** Without positions, one node serves for each use of a key. */
  readonly #keys = new Map<string, Scalar>();
  #next = 0;

  constructor(
    private readonly library: typeof JsYaml,
    private readonly text: string,
  ) {
    // The two count levels differently, so whatever is near the limit is left to `yaml`.
    this.#events = library.parseEvents(text, { maxDepth: SOURCE_LIMITS.depth / 2 });
  }

  document(): Node | undefined {
    const start = this.#events[this.#next++];
    if (start?.type !== this.library.EVENT_ID.DOCUMENT || start.directives.length > 0) return undefined;
    if (start.explicitStart && !/^---/m.test(this.text)) return undefined;
    const root = this.#node();
    return this.#next + 1 === this.#events.length && !isScalar(root) ? root : undefined;
  }

  /** Undefined at the end of a collection. */
  #node(): Node | undefined {
    const { ALIAS, MAPPING, SCALAR } = this.library.EVENT_ID;
    const event = this.#events[this.#next++];
    if (!event || !('anchorStart' in event)) return undefined;
    const anchor = event.anchorStart < 0 ? undefined : this.text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === ALIAS) return new Alias(anchor ?? '');
    if (event.tagStart >= 0 || (anchor && !this.#matches(/[ \n]/y, event.anchorEnd))) throw new Unusual();
    if (event.type === SCALAR && (event.valueStart < 0 ? anchor : this.#matches(UNDER_COMMENT, event.valueStart)))
      throw new Unusual();
    const node =
      event.type === SCALAR ? this.#scalar(event) : event.type === MAPPING ? this.#mapping(event) : this.#list();
    if (anchor) node.anchor = anchor;
    return node;
  }

  #list(): YAMLSeq {
    const list = new YAMLSeq();
    for (let item = this.#node(); item; item = this.#node()) list.items.push(item);
    return list;
  }

  #mapping({ style }: JsYaml.MappingEvent): YAMLMap {
    const { COLLECTION_STYLE, EVENT_ID } = this.library;
    const mapping = new YAMLMap();
    for (let key = this.#events[this.#next++]; key?.type !== EVENT_ID.POP; key = this.#events[this.#next++]) {
      const ownLine = style === COLLECTION_STYLE.BLOCK && mapping.items.length > 0;
      if (key?.type !== EVENT_ID.SCALAR || !this.#isUsualKey(key, ownLine)) throw new Unusual();
      mapping.items.push(new Pair(this.#key(key), this.#node()));
    }
    return mapping;
  }

  #key(event: JsYaml.ScalarEvent): Scalar {
    const text = this.library.getScalarValue(this.text, event);
    const node = this.#keys.get(text) ?? new Scalar(text);
    this.#keys.set(text, node);
    return node;
  }

  #isUsualKey({ valueStart, valueEnd, anchorStart, tagStart }: JsYaml.ScalarEvent, ownLine: boolean): boolean {
    const bare = valueStart >= 0 && anchorStart < 0 && tagStart < 0 && valueEnd - valueStart <= LONGEST_KEY;
    return bare && this.#matches(KEY_END, valueEnd) && (!ownLine || this.#matches(LINE_START, valueStart));
  }

  #scalar(event: JsYaml.ScalarEvent): Scalar {
    const source = this.library.getScalarValue(this.text, event);
    const node = new Scalar<unknown>(source);
    node.source = source;
    if (event.indent >= 0 && endsInBlankLine(source)) throw new Unusual();
    if (event.style !== this.library.SCALAR_STYLE.PLAIN) return node;
    if (source.includes(' ') && this.#matches(CLOSE_COMMENT, event.valueEnd)) throw new Unusual();
    if (this.#typed.test(source)) {
      const value = this.#types.find(({ test }) => test?.test(source))?.resolve(source, () => {}, {});
      node.value = isScalar(value) ? value.value : value;
    }
    return node;
  }

  #matches(sticky: RegExp, offset: number): boolean {
    sticky.lastIndex = offset;
    return sticky.test(this.text);
  }
}
