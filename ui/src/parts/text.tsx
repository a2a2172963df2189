import { Component, memo, type ReactNode, useState } from 'react';
import ReactMarkdown, { type Components, type Options } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { json, number } from '../model/format.ts';
import { Icon } from './icon.tsx';

/** Parsing Markdown takes far more than linear time on some texts, so one past any of these is shown plain. */
const MOST = { characters: 100_000, lines: 3000, marks: 6000, marksABlock: 1500, marksALine: 200, cellsARow: 30 };
const MARKS = /[*_~[\]<>]|[-+]\s|\d[.)]\s/g;
const FIRST_CHARACTERS = 200_000;

/** An address could carry data off in a click or a load, so it is shown in full and leads nowhere. */
const INERT: Components = {
  a: ({ href, children }) => (
    <span>
      {children}
      {href && href !== children && !href.startsWith('#') && <span className="address"> ({href})</span>}
    </span>
  ),
  img: ({ src, alt }) => (
    <span className="address">
      [image{alt && `: ${alt}`}] ({String(src)})
    </span>
  ),
};

interface Branch {
  type: string;
  value?: string;
  children?: Branch[];
  position?: Record<'start' | 'end', { offset?: number }>;
}

/** A table cuts each row to the width of its head, and a `|` in code makes a row wider. Its last cell takes the rest. */
function keepWideRows({ type, children = [] }: Branch, source: string): void {
  const width = children[0]?.children?.length ?? 0;
  for (const row of children) {
    if (type !== 'table') keepWideRows(row, source);
    else if (row.children && row.children.length > width) {
      const rest = source.slice(row.children[width - 1]?.position?.start.offset, row.position?.end.offset);
      const value = rest.trim().replace(/^\||\|$/g, '');
      row.children[width - 1] = { type: 'tableCell', children: [{ type: 'text', value }] };
    }
  }
}

/** Markdown hides a line such as `[Verdict]: unsafe` as the definition of a link, and strikes out part of `5~10, 20~30`. */
const PLUGINS: Options['remarkPlugins'] = [
  [remarkGfm, { singleTilde: false }],
  function keepEveryWord() {
    const { micromarkExtensions } = this.data() as { micromarkExtensions: object[] };
    micromarkExtensions.push({ disable: { null: ['definition', 'gfmFootnoteDefinition'] } });
    return (tree: Branch, file: unknown) => keepWideRows(tree, String(file));
  },
];

function isTame(text: string): boolean {
  if (text.length > MOST.characters) return false;
  const count = (part: string, pattern = MARKS): number => part.match(pattern)?.length ?? 0;
  const lines = text.split(/\r\n?|\n/);
  return (
    lines.length <= MOST.lines &&
    count(text) <= MOST.marks &&
    lines.every((line) => count(line) <= MOST.marksALine && count(line, /\|/g) <= MOST.cellsARow) &&
    text.split(/\n[ \t\r]*\n/).every((block) => count(block) <= MOST.marksABlock)
  );
}

/** A model's or a person's text. HTML in it stays text. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = <Plain text={text} />;
  if (!isTame(text)) return plain;
  return (
    <Fallback key={text} instead={plain}>
      <div className="prose">
        <ReactMarkdown remarkPlugins={PLUGINS} components={INERT} urlTransform={(url) => url}>
          {text}
        </ReactMarkdown>
      </div>
    </Fallback>
  );
});

export function Plain({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  return (
    <>
      <pre className="plain">{whole ? text : text.slice(0, FIRST_CHARACTERS)}</pre>
      {!whole && text.length > FIRST_CHARACTERS && (
        <button type="button" className="button" onClick={() => setWhole(true)}>
          Show all {number(text.length)} characters
        </button>
      )}
    </>
  );
}

/** JSON as JSON, and anything else as Markdown. */
export const Output = memo(function Output({ text, data }: { text: string; data?: unknown }) {
  return data !== undefined && /^\s*[[{]/.test(text) ? <Plain text={json(data)} /> : <Markdown text={text} />;
});

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [copied, setCopied] = useState<string>();
  return (
    <button
      type="button"
      className="icon-button"
      title={`Copy ${what}`}
      aria-label={`Copy ${what}`}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}
      onBlur={() => setCopied(undefined)}
    >
      <Icon name={copied === text ? 'check' : 'copy'} />
    </button>
  );
}

/** Keeps one part that cannot be drawn from taking the page with it. */
export class Fallback extends Component<{ instead: ReactNode; children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? this.props.instead : this.props.children;
  }
}
