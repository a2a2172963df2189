import { expect, onTestFinished, test, vi } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { createModels } from '../../src/models/registry.ts';
import { watchForRunaway } from '../../src/models/runaway.ts';
import { events, startModelServer } from '../support/model-server.js';

const lines = (line) => Array.from({ length: 400 }, (_line, index) => line(index)).join('\n');

function isCut(text, msAPiece = 100) {
  let time = 0;
  const runsAway = watchForRunaway(() => time);
  return text.match(/.{1,4}/gs).some((piece) => {
    time += msAPiece;
    return runsAway(piece);
  });
}

test.each([
  ['one sentence', lines(() => 'The code is vulnerable.'), true],
  ['a numbered list of one item', lines((index) => `${index + 1}. The login has a flaw.`), true],
  ['a paragraph', lines((index) => `Point ${'abcdefghij'[index % 10]} of this report matters a great deal.`), true],
  [
    'findings that differ only in their line',
    lines((index) => `- app.js:${index} uses eval on input that comes from outside.`),
    false,
  ],
  ['a table of numbers', lines((index) => `${index},${index * index}`), false],
])('a slow reply that goes on with %s is cut only if it is a loop', (_name, text, cut) => {
  expect(isCut(text)).toBe(cut);
});

test('a quick reply is never cut', () => {
  expect(
    isCut(
      lines(() => 'The same line.'),
      0,
    ),
  ).toBe(false);
});

test('a server that loops for ever is hung up on, and its reply counts as cut off', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const server = await startModelServer((_body, { response }) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const timer = setInterval(() => {
      vi.setSystemTime(Date.now() + 1000);
      response.write(events([{ choices: [{ delta: { content: 'And again. '.repeat(20) } }] }]));
    }, 1);
    response.on('close', () => clearInterval(timer));
  });
  const models = createModels({ config: makeConfig(), home: '', baseUrl: server.url, env: {} });
  onTestFinished(() => Promise.all([models.close(), server.close()]));
  const model = await models.resolve({});
  expect(
    (await model.generate({ messages: [{ role: 'user', text: 'Go' }] }, new AbortController().signal)).defect,
  ).toBe('truncated');
});
