/** A page's content, apart from how it is written out. Every string in it is plain text. */
export type Block =
  | { type: 'title' | 'heading' | 'paragraph'; text: string }
  | { type: 'list'; items: ListItem[] }
  | { type: 'code'; language: string; text: string };

export interface ListItem {
  /** Shown in bold before the text. */
  lead?: string;
  text: string;
  /** Shown as a quotation under the text. */
  quote?: string;
}

/** Terminal escapes, and marks that reorder text. */
const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

const oneLine = (text: string) => text.replace(CONTROLS, '').replace(/\s+/g, ' ').trim();

/** Markdown in which no text can become a link, an image, HTML or a heading. */
export function toMarkdown(blocks: Block[]): string {
  const plain = (text: string) =>
    oneLine(text)
      .replace(/[\\`*[\]<]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=#?\w+;)/gu, '\\$&')
      .replace(/^[#>+~=-]/, '\\$&')
      .replace(/^(\d+)([.)] )/, '$1\\$2');
  const item = ({ lead, text, quote }: ListItem) =>
    `- ${lead ? `**${plain(lead)}** ` : ''}${plain(text)}${quote ? `\n  > ${plain(quote)}` : ''}`;
  const parts = blocks.map((block) => {
    if (block.type === 'list') return block.items.map(item).join('\n');
    if (block.type !== 'code')
      return `${{ title: '# ', heading: '## ', paragraph: '' }[block.type]}${plain(block.text)}`;
    const longest = (block.text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
    const fence = '`'.repeat(longest + 1);
    return `${fence}${block.language}\n${block.text.replace(CONTROLS, '').trimEnd()}\n${fence}`;
  });
  return `${parts.join('\n\n')}\n`;
}

const STYLE =
  ':root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:48rem;margin:2rem auto;padding:0 1rem}' +
  'li{margin:.5rem 0}blockquote{margin:.25rem 0;padding-left:.75rem;border-left:3px solid gray;opacity:.8}pre{overflow:auto}';

/** One page that runs no script and loads nothing. */
export function toHtml(blocks: Block[]): string {
  const escaped = (text: string) =>
    text.replace(CONTROLS, '').replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const tag = (name: string, text: string | undefined) => (text ? `<${name}>${escaped(text)}</${name}>` : '');
  const item = ({ lead, text, quote }: ListItem) =>
    `<li>${tag('strong', lead)} ${escaped(text)}${tag('blockquote', quote)}</li>`;
  const body = blocks.map((block) =>
    block.type === 'list'
      ? `<ul>\n${block.items.map(item).join('\n')}\n</ul>`
      : tag({ title: 'h1', heading: 'h2', paragraph: 'p', code: 'pre' }[block.type], block.text),
  );
  return [
    '<!doctype html>',
    '<meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    tag('title', blocks[0]?.type === 'title' ? blocks[0].text : 'Weir'),
    `<style>${STYLE}</style>`,
    ...body,
    '',
  ].join('\n');
}
