import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readFlow } from '../../src/flow/load.ts';
import { latch, setUp, tempFolder } from '../support/runs.js';
import { auditor, claim, fileOf, filesAsked, isScout, project, scan } from './support.js';

describe('an exhaustive scan', () => {
  test('reads every file once, past the default number of rounds, however little it finds', async () => {
    const files = project(14, (index) => (index === 13 ? 'let a;\neval(input);\n' : 'let a;\n'));
    const { run, model } = setUp(auditor, { files });
    const result = await run(scan({ max_items_per_round: 2 }));
    expect(filesAsked(model)).toEqual(Object.keys(files));
    expect(result.data).toMatchObject({ rounds: 7, converged: true, read: 14, unread: [], summary: 'The summary.' });
    expect(result.data.findings).toMatchObject([{ file: 'src/f13.js', line: 2, confirmed: true }]);
    expect(result.output).toContain('[high] src/f13.js:2');
    expect(result.taint).toEqual({ confidentiality: 'sensitive', integrity: 'untrusted' });
  });

  test('names what a written max_rounds left unread', async () => {
    const { run } = setUp(auditor, { files: project(5) });
    const { data, output } = await run(scan({ max_items_per_round: 2, max_rounds: 2 }));
    expect(data).toMatchObject({ rounds: 2, converged: false, stopped: 'max_rounds', unread: ['src/f04.js'] });
    expect(output).toContain('4 of 5 source files');
    expect(output).toContain('Not read: src/f04.js.');
  });

  test('does not hold a later round back for a slow file', async () => {
    const lastAsked = latch();
    const script = async (request) => {
      if (fileOf(request) === 'src/f05.js') lastAsked.open();
      if (fileOf(request) === 'src/f00.js') await lastAsked;
      return auditor(request);
    };
    const { run } = setUp(script, { files: project(6), concurrency: 2 });
    expect((await run(scan({ max_items_per_round: 2 }))).data.read).toBe(6);
  });

  test('reads a file that is larger than the window in parts, with its true line numbers', async () => {
    const lines = Array.from({ length: 900 }, (_, at) => (at % 300 === 299 ? 'eval(input);' : `const value${at} = 1;`));
    const { run, model } = setUp(auditor, {
      files: { 'big.js': lines.join('\r\n') },
      modelSettings: { contextWindow: 2048 },
    });
    const { data, warnings } = await run(scan());
    expect(data.findings.map(({ line }) => line)).toEqual([300, 600, 900]);
    expect(data).toMatchObject({ read: 1, rounds: 1 });
    expect(filesAsked(model).length).toBeGreaterThan(5);
    expect(warnings).toEqual([]);
  });

  test('shows no credentials to the model, and counts a binary file as skipped', async () => {
    const files = { 'a.js': 'let a;', '.env': 'KEY=canary', 'blob.dat': '\0\x01\x02\0\0' };
    const { run, model } = setUp(auditor, { files });
    const { data } = await run(scan());
    expect(model.requests.map(fileOf)).toEqual(['a.js']);
    expect(data).toMatchObject({ files: 2, read: 1, skipped: [{ file: 'blob.dat' }], findings: [] });
  });

  test('fails before any request when the model is not cleared for the workspace', async () => {
    const { run, model } = setUp(auditor, { files: project(3), modelSettings: { clearance: 'public' } });
    const result = await run(scan());
    expect(result.status).toBe('failed');
    expect(result.error).toMatch(/workspace/);
    expect(model.requests).toEqual([]);
  });

  test.each(['exhaustive', 'model'])('of an empty folder says so without a call (%s scout)', async (scout_mode) => {
    const { run } = setUp([]);
    expect((await run(scan({ scout_mode }))).output).toContain('0 of 0 source files');
  });

  test('is what the shipped security-scan does, with the input in each prompt', async () => {
    const { run, model } = setUp(auditor, { files: project(2) });
    const result = await run(readFileSync('flows/security-scan.yaml', 'utf8'), { input: 'Mind the plug-ins.' });
    expect(result.data.findings).toHaveLength(2);
    expect(model.requests.map(({ prompt }) => prompt.includes('Mind the plug-ins.'))).toEqual([true, true, true]);
  });
});

describe('a finding', () => {
  const files = { 'a.js': 'let a;\nif (a)  eval(input);\nlet b;\n\nrun(\n  a);\neval(input);\n' };
  const found = async (...findings) => {
    const { run } = setUp((request) => (fileOf(request) ? { json: { findings } } : 'Summary.'), { files });
    return (await run(scan())).data.findings;
  };

  test.each([
    ['a miscounted line', { line: 3 }, 2, true],
    ['the nearer of two like lines', { line: 6 }, 7, true],
    ['other spacing', { evidence: 'if (a) eval( input )', line: 40 }, 2, true],
    ['its line number copied too', { evidence: '`7\teval(input);`', line: 7 }, 7, true],
    ['two lines', { evidence: '5\trun(\n6\t  a);', line: 1 }, 5, true],
    ['a quotation that is not there', { evidence: 'system(cmd)', line: 3 }, 3, false],
    ['a line that is not there either', { evidence: 'system(cmd)', line: 99 }, null, false],
    ['no quotation', { evidence: ' ', line: 1 }, 1, false],
    ['a file that was not read', { file: '../other.js', line: 2 }, 2, true],
  ])('with %s is checked against the text', async (_, fields, line, confirmed) => {
    expect(await found(claim(fields))).toMatchObject([{ file: 'a.js', line, confirmed }]);
  });

  test('is not lost because its file has more than one reply may hold', async () => {
    const script = (request) => {
      const reply = auditor(request);
      const fresh = reply.json?.findings.filter(({ line }) => !request.prompt.includes(`a.js:${line} `));
      return fresh ? { json: { findings: fresh.slice(0, request.schema.properties.findings.maxItems) } } : reply;
    };
    const { run } = setUp(script, {
      files: { 'a.js': 'eval(input);\n'.repeat(23) },
      modelSettings: { contextWindow: 4096 },
    });
    expect((await run(scan())).data.findings).toHaveLength(23);
  });

  test('that the model repeats without end is reported once', async () => {
    const script = ({ schema }) =>
      schema ? { json: { findings: Array(schema.properties.findings.maxItems).fill(claim()) } } : 'Sum.';
    expect((await setUp(script, { files }).run(scan())).data.findings).toHaveLength(1);
  });

  test('is merged with its like on the same line, and keeps the higher severity', async () => {
    const findings = await found(
      claim({ severity: 'low' }),
      claim({ category: 'Code-Injection', description: 'Runs input.', severity: 'critical' }),
      claim({ category: 'speed', description: 'It is slow.' }),
    );
    expect(findings.map(({ severity, category }) => [severity, category])).toEqual([
      ['critical', 'Code-Injection'],
      ['high', 'speed'],
    ]);
  });
});

describe('a scout that picks', () => {
  const picking = (...rounds) => {
    const queue = [...rounds];
    return (request) => (isScout(request) ? { json: { files: queue.shift() } } : auditor(request));
  };
  const flow = (fields) => scan({ scout_mode: 'model', max_items_per_round: 2, ...fields });

  test('stops when a round brings too few new findings, and duplicates are not new', async () => {
    const script = picking(['src/f00.js', './src/f01.js'], ['src/f00.js', 'src/f02.js']);
    const { run, model } = setUp(script, { files: project(5) });
    const { data } = await run(flow());
    expect(data).toMatchObject({ rounds: 2, converged: true, stopped: 'min_delta', read: 3 });
    expect(data.unread).toEqual(['src/f03.js', 'src/f04.js']);
    expect(data.findings).toHaveLength(3);
    expect(model.requests.findLast((request) => fileOf(request) === 'src/f00.js').prompt).toContain('Already reported');
  });

  test('gets five rounds by default, and a folder stands for its unread files', async () => {
    const { run } = setUp(picking(...Array(9).fill(['src/'])), { files: project(20) });
    expect((await run(flow())).data).toMatchObject({ rounds: 5, converged: false, stopped: 'max_rounds', read: 10 });
  });

  test('is asked again when it names no real file, and may say that it is done', async () => {
    const script = picking(['/etc/passwd', '../x'], ['src/f00.js', 'nothing.js', 'src/f01.js'], []);
    const { run, model } = setUp(script, { files: project(3) });
    expect((await run(flow())).data).toMatchObject({ rounds: 1, stopped: 'scout_done', read: 2 });
    expect(model.requests[1].prompt).toContain('None of these is in the list');
  });

  test('does not take a failed round for convergence, and goes on after a resume', async () => {
    const script = (request) => (isScout(request) ? { json: { files: ['src'] } } : 'no JSON');
    const first = setUp(script, { files: project(4) });
    const result = await first.run(flow());
    expect(result).toMatchObject({ status: 'failed', data: { converged: false, stopped: 'failure', read: 0 } });
    const resumed = await first.again({}, picking(['src'])).runner.resume(result.run_id);
    expect(resumed).toMatchObject({ status: 'completed', data: { rounds: 2, read: 4, converged: true } });
  });

  test('is not asked again in a rerun when nothing changed', async () => {
    const first = setUp(picking(['src'], ['src']), { files: project(4) });
    const result = await first.run(flow());
    const second = first.again({}, []);
    expect((await second.runner.rerun(result.run_id)).data).toEqual(result.data);
    expect(second.model.requests).toEqual([]);
  });
});

describe('after a setback', () => {
  test('a failed item fails the run but not the report, and resuming tries it alone', async () => {
    const first = setUp((request) => (fileOf(request) === 'src/f01.js' ? 'Sorry.' : auditor(request)), {
      files: project(3),
    });
    const result = await first.run(scan());
    expect(result).toMatchObject({ status: 'failed', data: { read: 2, converged: false } });
    expect(result.output).toMatch(/Failed: src\/f01.js \(.*JSON/);
    const second = first.again({}, auditor);
    const resumed = await second.runner.resume(result.run_id);
    expect(filesAsked(second.model)).toEqual(['src/f01.js']);
    expect(resumed).toMatchObject({ status: 'completed', data: { read: 3, failed: [], converged: true } });
  });

  test('a failed summary does not cost the findings', async () => {
    const { run } = setUp((request) => (fileOf(request) ? auditor(request) : ''), { files: project(2) });
    const result = await run(scan());
    expect(result.error).toContain('"reduce"');
    expect(result.data.findings).toHaveLength(2);
  });

  test('an interrupted scan reads no file twice', async () => {
    const stop = new AbortController();
    const script = (request) => {
      if (first.model.requests.length < 4) return auditor(request);
      stop.abort();
      return new Promise(() => {});
    };
    const first = setUp(script, { files: project(6), concurrency: 1 });
    const result = await first.run(scan(), { signal: stop.signal });
    expect(result.status).toBe('interrupted');
    const second = first.again({}, auditor);
    expect((await second.runner.resume(result.run_id)).data.findings).toHaveLength(6);
    expect(filesAsked(second.model)).toHaveLength(3);
  });

  test('a rerun reads only what is new or changed, even when the order of files shifts', async () => {
    const first = setUp(auditor, { files: project(5) });
    const { run_id } = await first.run(scan());
    writeFileSync(join(first.workspace, 'a.js'), 'eval(input);');
    writeFileSync(join(first.workspace, 'b.js'), 'let b;');
    writeFileSync(join(first.workspace, 'src/f03.js'), 'let fixed;');
    rmSync(join(first.workspace, 'src/f01.js'));
    const second = first.again();
    const { data } = await second.runner.rerun(run_id);
    expect(filesAsked(second.model)).toEqual(['a.js', 'b.js', 'src/f03.js']);
    expect(data.findings.map(({ file }) => file)).toEqual(['a.js', 'src/f00.js', 'src/f02.js', 'src/f04.js']);
  });
});

test('a scan works as a sub-flow, with its parameters, and resumes inside it', async () => {
  const folder = tempFolder({
    'scan.yaml': 'kind: iterative\nname: inner\nparameters: {what: {type: string}}\nmandate: Find {{ what }}.\n',
    'outer.yaml': `kind: dag
name: outer
tasks:
  - {id: look, flow: scan.yaml, with: {what: every eval}}
  - {id: tell, specialist: analyst, mandate: Tell it., depends_on: look, tools: []}
`,
  });
  const first = setUp((request) => (fileOf(request) === 'src/f01.js' ? '' : auditor(request)), { files: project(2) });
  const result = await first.runner.runFlow(readFlow(join(folder, 'outer.yaml')).flow, { workspace: first.workspace });
  expect(result.tasks['look/map[2]'].status).toBe('failed');
  const second = first.again({}, auditor);
  expect((await second.runner.resume(result.run_id)).status).toBe('completed');
  expect(second.model.requests[0].prompt).toContain('Find every eval.');
  expect(second.model.requests.at(-1).prompt).toContain('2 of 2 source files');
});
