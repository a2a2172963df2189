import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { distinct, SEVERITIES } from '../../src/agent/iterative-findings.ts';
import { IterativeExecutor, loadFlow, toSarif } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing.ts';
import { commandLine, WEIR } from '../support/command.js';
import { setUp, tempFolder } from '../support/runs.js';
import { auditor, claim, fileOf, filesAsked, project, scan } from './support.js';

test('IterativeExecutor takes the fields of a flow file, and a model for each specialist', async () => {
  const [reader, writer] = [scriptedModel(auditor), scriptedModel(['All told.'])];
  const executor = new IterativeExecutor({ home: tempFolder(), config: {} })
    .agent('auditor', reader)
    .agent('analyst', writer);
  const { data } = await executor.run(
    { mandate: 'Find every eval.', max_rounds: 1 },
    { workspace: tempFolder(project(2)) },
  );
  expect(data).toMatchObject({ summary: 'All told.', read: 2 });
  expect(filesAsked(reader)).toHaveLength(2);
  await expect(executor.run({ max_round: 1 })).rejects.toThrow('max_rounds');
  const dag = loadFlow('kind: dag\nname: x\ntasks: [{id: a, specialist: analyst, mandate: b}]');
  await expect(executor.run(dag)).rejects.toThrow('DagExecutor');
});

test('SARIF gives each finding its rule, level and place, keeps text as text, and tells what was not read', async () => {
  const findings = [
    claim({ category: 'Code Injection', description: 'See [this](https://x) {0}.' }),
    claim({ category: '', evidence: 'made up', line: 9, severity: 'critical' }),
  ];
  const files = { 'a b/ü#1.js': 'eval(input)', 'b.js': 'let b;', 'c.js': 'let c;' };
  const { run } = setUp((request) => (fileOf(request) === 'b.js' ? '' : { json: { findings } }), { files });
  const [{ results, invocations, tool }] = toSarif(await run(scan({ max_rounds: 1, max_items_per_round: 2 }))).runs;
  expect(results.map(({ ruleId, level }) => [ruleId, level])).toEqual([
    ['code-injection', 'error'],
    ['other', 'note'],
  ]);
  expect(tool.driver.rules.map(({ id }) => id)).toEqual(['code-injection', 'other']);
  expect(results[0].message.text).toBe('See \\[this\\](https://x) {{0}}.');
  expect(results[0].locations[0].physicalLocation).toMatchObject({
    artifactLocation: { uri: 'a%20b/%C3%BC%231.js' },
    region: { startLine: 1 },
  });
  expect(results[1].locations[0].physicalLocation.region).toBeUndefined();
  expect(invocations).toMatchObject([
    { executionSuccessful: false, toolExecutionNotifications: [{ level: 'error' }, { level: 'warning' }] },
  ]);
  expect(() => toSarif({ name: 'other', status: 'completed' })).toThrow('no findings');
});

test('a scan that is killed resumes from the command line without reading a file twice, and writes SARIF', async () => {
  const model = ({ messages }) => {
    if (weir.server.requests.length === 4) return void started.child.kill('SIGKILL');
    const reply = auditor({ prompt: messages.map(({ content }) => content).join('\n') });
    return reply.json ? JSON.stringify(reply.json) : reply;
  };
  const weir = await commandLine({ files: project(6), model });
  const started = weir.start(['flow', 'run', 'security-scan', '--run-id', 'scan', '--concurrency', '1']);
  expect((await started.ended).signal).toBe('SIGKILL');
  const { status, stdout } = await weir.run(['runs', 'resume', 'scan', '--sarif', '../out.sarif']);
  expect([status, stdout]).toEqual([0, expect.stringContaining('6 of 6 source files')]);
  // Six files, the call that was cut off, and the summary.
  expect(weir.server.requests).toHaveLength(8);
  expect(JSON.parse(readFileSync(join(weir.cwd, '../out.sarif'), 'utf8')).runs[0].results).toHaveLength(6);
});

test('a scan reads more files than the process may have open', async () => {
  const weir = await commandLine({ files: project(300), model: () => '{"findings": []}' });
  const command = [process.execPath, WEIR, 'flow', 'run', 'security-scan', '--json'];
  const { json } = await weir.launch('/bin/sh', ['-c', 'ulimit -n 150 && exec "$@"', 'sh', ...command], {}).ended;
  expect(json.data).toMatchObject({ read: 300, failed: [] });
});

test('merging findings loses no place and no top severity, and repeating them adds nothing', () => {
  const finding = fc.record({
    file: fc.constantFrom('a.js', '__proto__'),
    line: fc.constantFrom(1, 2, null),
    severity: fc.constantFrom(...SEVERITIES),
    category: fc.constantFrom('injection', 'SQL injection', 'sql', 'leak', ''),
    description: fc.constantFrom('One.', 'one', 'Two.', 'Three.'),
    confirmed: fc.constant(true),
  });
  const worst = (findings) => {
    const ranked = findings.toSorted((a, b) => SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity));
    return Object.fromEntries(ranked.map(({ file, line, severity }) => [`${file}:${line}`, severity]));
  };
  const property = fc.property(fc.array(finding, { maxLength: 30, size: 'max' }), (findings) => {
    expect(worst(distinct(findings))).toEqual(worst(findings));
    expect(distinct([...findings, ...findings])).toHaveLength(distinct(findings).length);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
