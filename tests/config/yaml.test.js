import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { Report } from '../../src/config/problems.ts';
import { readFully, readQuickly, readYaml } from '../../src/config/yaml.ts';
import { shippedFlows } from '../../src/flow/shipped.ts';

const settings = { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 2000) };

const pathsIn = (value, path = []) => [
  path,
  ...Object.entries(typeof value === 'object' && value ? value : {}).flatMap(([key, item]) =>
    pathsIn(item, [...path, key]),
  ),
];

/** All that a caller can learn from a reader. The JSON shows the order of keys. */
function outcome(read, text) {
  const report = new Report();
  const source = read(text, report);
  const places = pathsIn(source?.value).map((path) => [
    source?.spelling?.(path),
    report.locate(path, 'key'),
    report.locate(path, 'value'),
  ]);
  return { value: source?.value, json: JSON.stringify(source?.value), places, problems: report.list() };
}

/** Whether the quick reader took the text. If it did, it must agree with the full one. */
function agrees(text) {
  const quick = outcome(readQuickly, text);
  if (quick.value === undefined) expect(quick.problems).toEqual([]);
  else expect(quick).toEqual(outcome(readFully, text));
  return quick.value !== undefined;
}

describe('the quick reader of long files', () => {
  const words = (text) => text.split(' ');
  const piece = fc.constantFrom(
    ...words(`a - : ? [ ] { } , " ' \\ \\n \\u00e9 | > |+ >- |2 # &x *x --- ... % @ ! {{p}}`),
    ...words('1 -0 007 1.10 0x1F 0o7 1e999 .inf .NaN ~ null True no 2024-01-02 __proto__ é 😀 \0 \u00a0 \u2028 \ufeff'),
    ...['\n', '\n  ', '\n\n', '\r\n', '\\\n', ' ', '\t', 'c d', 'k: ', '- ', ' #c', ' # c', '<<: '],
  );
  const debris = (maxLength) => fc.array(piece, { maxLength }).map((pieces) => pieces.join(''));

  const line = fc.tuple(
    fc.constantFrom('', '', '', ' ', '  ', '    '),
    fc.constantFrom('', '- ', 'k@: ', 'k@: ', 'k@:', '- j@: ', '? ', '"q@": '),
    fc.oneof(fc.constantFrom('', 'b c', '|', '>+', '>1', '[a,', ']', '"x', 'y"', '&x {u: 1}', '*x'), debris(3)),
    fc.constantFrom('\n', '\n', '\n', ' \n', ' #c\n', ''),
  );
  const typed = fc
    .array(line, { minLength: 1, maxLength: 4 })
    .map((lines) => lines.map((parts, index) => parts.join('').replace('@', index)).join(''));

  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 3 },
      debris(6),
      fc.array(tie('tree'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b c', '1', '<<', '__proto__'), tie('tree'), { maxKeys: 3 }),
    ),
  }));
  const style = fc.record({
    lineWidth: fc.constantFrom(0, 20),
    indentSeq: fc.boolean(),
    collectionStyle: fc.constantFrom('any', 'flow'),
    defaultKeyType: fc.constant('PLAIN'),
    defaultStringType: fc.constantFrom('PLAIN', 'BLOCK_FOLDED', 'BLOCK_LITERAL', 'QUOTE_SINGLE', 'QUOTE_DOUBLE'),
  });
  const damaged = fc
    .tuple(tree, style, fc.nat(), fc.nat(2), debris(2))
    .map(([value, options, place, length, insert]) => {
      const text = stringify({ first: value, again: value }, options);
      return text.slice(0, place % text.length) + insert + text.slice((place % text.length) + length);
    });

  test.each([
    ['lines as people type them', typed],
    ['what a program wrote, damaged or not', damaged],
  ])('gives the same values, spellings and positions as the full reader for %s', (_name, texts) => {
    let taken = 0;
    fc.assert(
      fc.property(texts, (text) => {
        if (agrees(text)) taken++;
      }),
      settings,
    );
    expect(taken).toBeGreaterThan(settings.numRuns / 10);
  });

  test('takes every shipped flow, and anchors, merges, comments and placeholders', () => {
    const texts = shippedFlows().map(({ file }) => readFileSync(file, 'utf8'));
    texts.push('---\n# Note\r\nbase: &b { n: 1.10, m: {{ m }} }\nuse:\n  <<: *b # Note\n  n: 007\n');
    for (const text of texts) expect(agrees(text), text).toBe(true);
  });

  test.each([
    'a: "b\\\n\n  c"\n',
    'a:\n- "b" c: d\n',
    'a: &x{}\n',
    'a: b\n\t\n  c\n',
    'a: |2\n   \nb: c\n',
    'a: |+\n  b\n ',
    '...\na: b\n',
    ': - a\n',
    ' ---\n- a\n',
    'a: |2\n   b\n   \n',
    'a:\n#b\n c\nd: e\n',
    '{a: b\n#\n}\n',
    '[&x\n,]\n',
    '\n\uFEFFa: b\n',
    'a: Fix issue #12\n',
    'a: !!int 1\n',
    'a: 1\na: 2\n',
    'a: 1\n---\nb: 2\n',
    `${'k'.repeat(1100)}: 1\n`,
    `k${' '.repeat(1100)}: 1\n`,
  ])('leaves to the full reader a form that the two parsers might read differently (%#)', (text) => {
    expect(agrees(text)).toBe(false);
  });
});

describe('a long file', () => {
  const padding = `# ${'-'.repeat(78)}\n`.repeat(300);
  const bomb = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]\n`).join('');

  test.each([
    ['aliases', `a0: &a0 x\n${bomb}`, /has more than 2000000 values/],
    ['nesting', `a: ${'['.repeat(100_000)}`, /nested more than 64 deep/],
    ['an alias inside its anchor', 'a: &a [*a]', /nested more than 64 deep/],
  ])('is refused past the limit on %s', (_name, text, message) => {
    const report = new Report();
    expect(readYaml(padding + text, report)).toBeUndefined();
    expect(report.list()).toEqual([expect.objectContaining({ message: expect.stringMatching(message) })]);
  });

  test('has a mistake that is found later placed at its line', () => {
    const report = new Report();
    readYaml(`${padding}tasks:\n  - id: a\n    depends_no: b\n`, report);
    report.error(['tasks', 0, 'depends_no'], 'Unknown.', 'key');
    expect(report.list()).toMatchObject([{ line: 303, column: 5 }]);
  });
});
