import { spawnSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { describe, expect, test } from 'vitest';
import { modelNotices } from '../../src/cli/model-notices.ts';
import { render, revealed } from '../../src/cli/styled-text.ts';
import { TaskBoard } from '../../src/cli/task-board.ts';
import { RunView } from '../../src/journal/view.ts';
import { commandLine, until, WEIR } from '../support/command.js';
import { asker, dag, desk, deskModel, echo, never, task } from './flows.js';

const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'\x1b[]m;0\x07\x9b\r\n\t漢😀a ') }),
);

test('no text keeps a control character, and JSON means the same once its hidden characters are spelled out', () => {
  const property = fc.property(anyText, (text) => {
    expect(render(text, true)).not.toMatch(/(?![\t\n]|\r\n)\p{Cc}/u);
    expect(JSON.parse(revealed(JSON.stringify(text)))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

function boardOf(ids) {
  const view = new RunView();
  const board = new TaskBoard(view);
  const tell = (event) => {
    view.apply({ at: 1000, ...event });
    board.apply({ at: 1000, ...event });
  };
  tell({ type: 'tasks_added', tasks: ids.map((id) => ({ id, dependsOn: [] })) });
  for (const id of ids) tell({ type: 'task_state', task: id, status: 'running' });
  return { tell, frame: (columns, rows) => board.frame(columns, rows, 3500).map((line) => render(line)) };
}

test('a frame fits any window, whatever its tasks are called', () => {
  const sizes = [fc.integer({ min: 1, max: 120 }), fc.integer({ min: 1, max: 40 })];
  const property = fc.property(
    fc.uniqueArray(anyText, { minLength: 1, maxLength: 30 }),
    anyText,
    ...sizes,
    (ids, tool, columns, rows) => {
      const { tell, frame } = boardOf(ids);
      tell({ type: 'tool_started', task: ids[0], tool });
      const lines = frame(columns, rows).join('\n').split('\n');
      expect(lines.length).toBeLessThanOrEqual(rows);
      for (const line of lines) expect(stringWidth(line)).toBeLessThanOrEqual(columns);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('among 10,000 tasks, those at work get the rows and the rest are counted', () => {
  const { tell, frame } = boardOf(Array.from({ length: 10_000 }, (_task, index) => `t${index}`));
  tell({ type: 'tool_started', task: 't9000', tool: 'file_read' });
  tell({ type: 'task_state', task: 't0', status: 'completed' });
  const lines = frame(100, 30);
  expect(lines[0]).toMatch(/t9000 +2\.5s +file_read$/);
  expect(lines[1]).toMatch(/t1 +queued$/);
  expect(lines.at(-1)).toContain('1/10,000 done · 1 running · 9,998 queued');
});

test('a download takes eleven lines in a pipe, however often it reports', () => {
  const notes = [];
  const { onDownload } = modelNotices({ note: (text) => notes.push(text) });
  for (let downloaded = 0; downloaded <= 2e9; downloaded += 1e6) onDownload({ model: 'm', downloaded, total: 2e9 });
  expect(notes).toHaveLength(11);
  expect(notes.at(-1)).toBe('Downloading m: 100% of 2,000 MB');
});

// util-linux's "script" gives the command a terminal.
describe.runIf(spawnSync('script', ['--version']).stdout?.includes('util-linux'))('in a terminal', () => {
  function inTerminal(weir, args, env) {
    const line = `exec '${process.execPath}' '${WEIR}' ${args}`;
    const running = weir.launch('script', ['-qec', line, '/dev/null'], { stdin: null, env: { TERM: 'xterm', ...env } });
    const shows = (pattern) => until(() => pattern.test(stripVTControlCharacters(running.stdout)));
    return { running, shows, type: (keys) => running.child.stdin.write(keys) };
  }
  const guarded = dag(task('a', { approval_required: true }), task('b', { approval_required: true }), task('free'));

  test('requests are asked one by one while other tasks go on, and typing ahead answers none', async () => {
    const weir = await commandLine({ files: { 'flow.yaml': guarded }, model: echo });
    const { running, shows, type } = inTerminal(weir, 'flow run flow.yaml');
    type('y\r');
    await shows(/mandate: "Do a\.".*1 more request.*\[y\]es/s);
    await shows(/\[y\]es.*1\/3 done · 2 waiting/s);
    type('n\r');
    await shows(/mandate: "Do b\.".*\[y\]es/s);
    type('yes\r');
    expect((await running.ended).status).toBe(1);
    expect(weir.server.requests.map(asker)).toEqual(['free', 'b']);
  });

  test('an answer from another process closes the question, and Ctrl-C at the next leaves it open', async () => {
    const weir = await commandLine({ files: { 'flow.yaml': guarded }, model: echo });
    const { running, shows, type } = inTerminal(weir, 'flow run flow.yaml --run-id r');
    await shows(/\[y\]es/);
    await weir.run(['runs', 'approve', 'r', 'a']);
    await shows(/mandate: "Do b\.".*\[y\]es/s);
    type('\x03');
    expect((await running.ended).status).toBe(130);
    expect((await weir.run(['runs', 'show', 'r', '--json'])).json.requests).toMatchObject([{ task: 'b' }]);
  });

  test.each([
    [{}, true],
    [{ NO_COLOR: '1' }, false],
  ])('with %j the live view tells running from queued tasks, and colour is %s', async (env, coloured) => {
    const weir = await commandLine({ files: { 'flow.yaml': dag(task('a'), task('b')) }, model: never });
    const { running, shows, type } = inTerminal(weir, 'flow run flow.yaml --concurrency 1', env);
    await shows(/0\/2 done · 1 running · 1 queued/);
    type('\x03');
    const { status, stdout } = await running.ended;
    expect(status).toBe(130);
    expect(/\[\d+m/.test(stdout)).toBe(coloured);
  });

  test('lines that are pasted into a chat make one turn', async () => {
    const weir = await commandLine({ files: { 'desk.yaml': desk }, model: deskModel });
    const { running, shows, type } = inTerminal(weir, 'flow chat desk.yaml');
    await shows(/you> /);
    type('My bill\ris wrong.\r');
    await shows(/billing> reply.*you> /s);
    type('\x04');
    expect((await running.ended).status).toBe(0);
    expect(weir.server.requests[0].messages[1].content).toBe('My bill\nis wrong.');
  });
});
