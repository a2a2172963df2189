import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { llm, looping, rejoining, workflow } from '../builder/workflows.js';
import { commandLine, until } from '../support/command.js';
import { scores, stageOf, stageReplies } from './stages.js';

/** Plays the pipeline's stages, and echoes any other prompt. */
function model(replies) {
  const reply = stageReplies(replies);
  return ({ messages }) => {
    const [first, last] = [messages[0].content, messages.at(-1).content];
    return stageOf(first) ? reply(first, last) : `echo ${last}`;
  };
}

describe('weir workflow', () => {
  it('checks files, and gives each mistake its line', async () => {
    const bad = JSON.stringify(workflow([llm('a', '{{b.response}}', { is_terminal: true })]), null, '\t');
    const files = {
      'good.json': `\uFEFF${JSON.stringify(rejoining())}`,
      'bad.json': bad,
      'cut.json': '{\n"nodes": [1 2',
    };
    const weir = await commandLine({ files });
    expect(await weir.run(['workflow', 'check', 'good.json'])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('walked: 2'),
    });
    const { status, stderr } = await weir.run(['workflow', 'check', 'good.json', 'bad.json', 'cut.json', 'none.json']);
    expect(status).toBe(2);
    expect(stderr).toMatch(
      /bad.json:3:3: error: Node "a".*\ncut.json:2:13: .*not valid JSON.*\nnone.json: .*no such file/,
    );
  });

  it('upgrades and exports back to the same workflow, and runs either', async () => {
    const weir = await commandLine({ files: { 'v1.json': looping() }, model: model() });
    weir.write('v2.json', (await weir.run(['workflow', 'upgrade', 'v1.json'])).stdout);
    expect((await weir.run(['workflow', 'export', 'v2.json'])).json).toEqual(looping());
    const { json } = await weir.run(['workflow', 'run', 'v2.json', '--json'], { stdin: '["a"]' });
    expect(json).toMatchObject({
      status: 'completed',
      output: '["echo Item a"]',
      tasks: { 'work[0]': { status: 'completed' } },
    });
  });
});

describe('weir auto', () => {
  it('prints a briefing from a file and stdin, and writes it as a page', async () => {
    const weir = await commandLine({ files: { 'log.txt': 'The fan failed on 2 May 2026.' }, model: model() });
    const args = ['auto', 'Brief me', '--file', 'log.txt', '--file', '-', '--out', 'brief.html'];
    const { status, stdout } = await weir.run(args, { stdin: 'The pump failed on 1 May 2026.' });
    expect(status).toBe(0);
    expect(stdout).toMatch(/^# Failures[\s\S]*pump failed.*\(stdin:1\)\n.*fan failed.*\(log.txt:1\)[\s\S]*PASS/);
    expect(readFileSync(join(weir.cwd, 'brief.html'), 'utf8')).toContain('<h1>Failures</h1>');
  });

  it('writes a workflow that runs on a file, and a flow that runs', async () => {
    const steps = [{ do: 'ask', name: 'Sum up', prompt: 'Sum it up.' }];
    const tasks = [{ id: 'answer', specialist: 'analyst', mandate: 'Answer.', depends_on: [] }];
    const generate = [
      { title: 'Reader', input: 'file', steps },
      { name: 'one', tasks },
    ];
    const weir = await commandLine({ files: { 'a.txt': 'the text' }, model: model({ generate }) });
    await weir.run(['auto', 'Sum up a document', '--mode', 'generate', '--out', 'w.json']);
    expect((await weir.run(['workflow', 'run', 'w.json', '--file', 'a.txt'])).stdout).toContain('<document>\nthe text');
    await weir.run(['auto', 'Answer', '--mode', 'flow', '--out', 'f.yaml']);
    expect((await weir.run(['flow', 'run', 'f.yaml', '--json'])).json.status).toBe('completed');
  });

  it('exits with 1 for FAIL, and writes no file when it made nothing', async () => {
    const weir = await commandLine({
      model: model({ evaluate: scores(2), navigate: { tool: 'Persona', reasoning: 'A chat.' } }),
    });
    const failed = await weir.run(['auto', 'x', '--mode', 'generate', '--skip-navigator', '--json']);
    expect([failed.status, failed.json.metadata.verdict]).toEqual([1, 'FAIL']);
    const redirected = await weir.run(['auto', 'x', '--mode', 'generate', '--out', 'w.json']);
    expect([redirected.status, existsSync(join(weir.cwd, 'w.json'))]).toEqual([1, false]);
    expect(redirected.stdout).toContain('Use Persona');
  });

  it.each([
    [['--out', 'a.pdf'], /must end in/],
    [['--out', 'no/such/a.md'], /cannot be written/],
    [['--file', '.', '--out', 'a.md'], /would overwrite/],
    [['--file', 'none.txt'], /no such file/],
  ])('refuses %j before any call', async (args, message) => {
    const weir = await commandLine({ files: { 'a.md': 'text' }, model: model() });
    expect(await weir.run(['auto', 'Brief me', ...args])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
    expect(weir.server.requests).toEqual([]);
  });

  it('writes a completed run’s result on resume, but over no source and for no other kind of run', async () => {
    const text = 'The fan failed on 2 May 2026.';
    const weir = await commandLine({ files: { 'log.txt': text, 'w.json': looping() }, model: model() });
    await weir.run(['auto', 'Brief me', '--file', 'log.txt', '--run-id', 'one']);
    await weir.run(['workflow', 'run', 'w.json', '--input', '[]', '--run-id', 'two']);
    const calls = weir.server.requests.length;
    const resume = (id, out) => weir.run(['runs', 'resume', id, '--out', out]);
    expect((await resume('one', 'brief.md')).status).toBe(0);
    expect(readFileSync(join(weir.cwd, 'brief.md'), 'utf8')).toContain(text);
    expect(await resume('one', 'log.txt')).toMatchObject({ status: 2, stderr: expect.stringMatching(/overwrite/) });
    expect(await resume('two', 'a.md')).toMatchObject({ status: 2, stderr: expect.stringMatching(/weir auto/) });
    expect(weir.server.requests).toHaveLength(calls);
  });

  it('goes on after a kill without repeating a finished call', async () => {
    const answer = model();
    let hangs = true;
    const weir = await commandLine({
      model: (body) =>
        hangs && stageOf(body.messages[0].content) === 'evaluate' ? new Promise(() => {}) : answer(body),
    });
    const stages = () => weir.server.requests.map(({ messages }) => stageOf(messages[0].content));
    const first = weir.start(['auto', 'Answer questions', '--mode', 'generate', '--run-id', 'one']);
    await until(() => stages().includes('evaluate'));
    first.child.kill('SIGKILL');
    await first.ended;
    hangs = false;
    const { status, json } = await weir.run(['runs', 'resume', 'one', '--json', '--out', 'w.json']);
    expect(JSON.parse(readFileSync(join(weir.cwd, 'w.json'), 'utf8'))).toEqual(json.deliverable_artifact);
    expect([status, json.metadata.verdict]).toEqual([0, 'PASS']);
    expect(stages()).toEqual(['navigate', 'normalize', 'generate', 'evaluate', 'evaluate']);
  });
});
