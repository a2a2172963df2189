import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { readFlow } from '../../src/flow/load.ts';
import { Runner } from '../../src/runtime/runner.ts';
import { scriptedModel } from '../../src/testing.ts';
import { tempFolder } from '../support/runs.js';

const WINDOW = 8192;

/** Runs a shipped flow on these files, with the default trust rules and a model whose window is small. */
async function run(name, files, script, { params, input } = {}) {
  const workspace = tempFolder(files);
  const model = scriptedModel(script, { contextWindow: WINDOW, concurrency: 4 });
  const runner = new Runner({ model, home: tempFolder({}), config: makeConfig() });
  onTestFinished(() => runner.close());
  const result = await runner.runFlow(readFlow(name, params).flow, { workspace, input });
  return { result, workspace, prompts: model.requests.map(({ prompt }) => prompt) };
}

const project = (size) =>
  Object.fromEntries(
    Array.from({ length: size }, (_, n) => [`src/part${n % 40}/file${n}.js`, `export const mark_${n}_ = ${n};\n`]),
  );
const plan = (...tasks) => ({ json: { tasks } });
const firstPart = { id: 'first', specialist: 'reviewer', mandate: 'Examine the first part.', files: ['src/part0'] };

test('security-audit shows a model every file of 2,000, though the plan names one folder', async () => {
  const { result, prompts } = await run('security-audit', project(2000), ({ schema }) =>
    schema ? plan(firstPart) : 'No flaws.',
  );
  expect(result.status).toBe('completed');
  expect(new Set(prompts.join().match(/mark_\d+_/g)).size).toBe(2000);
  expect(result.output).toMatch(/2,?000 of (the )?2,?000|all 2,?000/);
  expect(Math.max(...prompts.map(({ length }) => length)) / 3).toBeLessThan(WINDOW);
});

test.each(['security-audit', 'review', 'improve', 'comprehensive-review'])(
  '%s still reports when one specialist fails',
  async (name) => {
    const { result } = await run(name, project(80), ({ schema, prompt }) => {
      if (schema) return plan(firstPart);
      if (prompt.includes('mark_0_')) throw new Error('The model fell over.');
      return prompt.includes('You are a synthesizer') ? 'THE REPORT' : 'A finding.';
    });
    expect(result.tasks.report.status).toBe('completed');
    expect(result.output).toContain('THE REPORT');
    expect(result.output).toContain('first');
  },
);

test('review-lite counts only the files that its specialists read', async () => {
  const reading = { toolCalls: [{ name: 'file_read', arguments: { path: 'src/part0/file0.js' } }] };
  const { result } = await run('review-lite', project(80), ({ tools, results }) =>
    tools?.length && results.length === 0 ? reading : 'Fine.',
  );
  expect(result.status).toBe('completed');
  expect(result.output).toMatch(/\b1 of (the )?80/);
});

test('self-improve lets a planned task edit a file without asking', async () => {
  const fix = { id: 'fix', specialist: 'software_developer', mandate: 'Mend sum.js.', operations: ['read', 'write'] };
  const edit = { name: 'file_edit', arguments: { path: 'sum.js', old_string: 'a - b', new_string: 'a + b' } };
  const script = ({ schema, tools, results }) => {
    if (schema) return plan(fix);
    return tools?.some(({ name }) => name === 'file_edit') && results.length === 0 ? { toolCalls: [edit] } : 'Done.';
  };
  const { result, workspace } = await run('self-improve', { 'sum.js': 'a - b' }, script, {
    params: { target_dir: '.' },
  });
  expect(result.status).toBe('completed');
  expect(readFileSync(join(workspace, 'sum.js'), 'utf8')).toBe('a + b');
});

test('self-improve reports when there is nothing to fix', async () => {
  const { result } = await run('self-improve', project(1), ({ schema }) => (schema ? plan() : 'No bugs.'), {
    params: { target_dir: '.' },
  });
  expect(result).toMatchObject({ status: 'completed', tasks: { report: { status: 'completed' } } });
});

test('deep-research follows each angle, and its report sees them all', async () => {
  const script = ({ schema, prompt }) =>
    schema ? { json: { questions: ['Why?', 'How?'] } } : `Answer to ${/The question: (.*)/.exec(prompt)?.[1] ?? 'all'}`;
  const { result, prompts } = await run('deep-research', project(1), script, {
    params: { question: 'What happened?' },
  });
  expect(result.status).toBe('completed');
  expect(prompts.at(-1)).toMatch(/Answer to Why\?.*Answer to How\?/s);
});

test('support-triage hands a message to the node that answers it', async () => {
  const script = [
    { toolCalls: [{ name: 'handoff', arguments: { target: 'billing', task: 'A refund.' } }] },
    'We will look.',
  ];
  const { result } = await run('support-triage', {}, script, { input: 'I was charged twice.' });
  expect(result).toMatchObject({ status: 'completed', path: ['router', 'billing'], output: 'We will look.' });
});
