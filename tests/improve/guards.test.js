import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sandboxAvailable } from '../../src/tools/sandbox.ts';
import { tempFolder } from '../support/runs.js';
import { consent, developer, edit, FIXES, fixOf, improving, outcomes, PROJECT } from './support.js';

const [GOOD] = FIXES['src/add.js'];
const fixing = (...edits) => developer({ 'src/add.js': [GOOD, ...edits] });

describe('approval', () => {
  const files = {
    ...PROJECT,
    'package.json': JSON.stringify({ scripts: { pretest: 'npm run ready', ready: 'sh ./tools/ready.sh' } }),
    'tools/ready.sh': 'true\n',
    'src/lib.rs': 'fn one() -> u8 { 2 }\n#[cfg(test)]\nmod tests { fn check() { assert!(true); } }\n',
  };
  const asked = async (change) => {
    const { requests } = await improving(fixing(change), { files }).improve();
    return requests.map(({ kind }) => kind);
  };

  test.each([
    ['an existing test', edit('test/sums.test.js', '(8), 4', '(8), 4.0')],
    ['the file that the test command names', edit('./check.js', "'x'", "'y'")],
    ['a script that the test script reaches', edit('tools/ready.sh', 'true', 'exit 0')],
    ['package.json', edit('package.json', 'pretest', 'other')],
    ['a new settings file of a test runner', edit('vitest.config.js', '', 'export default {};')],
    ['a new conftest.py', edit('src/conftest.py', '', 'collect_ignore = []')],
    ['tests inside a source file', edit('src/lib.rs', 'assert!(true);', '')],
  ])('is needed to change %s', async (_, change) => {
    expect(await asked(change)).toEqual(['change']);
  });

  test.each([
    ['a new test', edit('test/add.test.js', '', 'let more;')],
    ['the code above the tests in a source file', edit('src/lib.rs', '{ 2 }', '{ 1 }')],
  ])('is not needed for %s', async (_, change) => {
    expect(await asked(change)).toEqual([]);
  });

  test.each([
    [true, ['committed', 'committed']],
    [false, ['denied', 'committed']],
  ])('shows the diff, and the answer %s decides that fix alone', async (answer, expected) => {
    const weaken = [edit('src/half.js', '>> 1', '/ 3'), edit('test/sums.test.js', '(8), 4', '(9), 3')];
    const project = improving(developer({ 'src/half.js': weaken, 'src/twice.js': FIXES['src/twice.js'] }));
    const { status, run_id, requests } = await project.improve();
    expect(status).toBe('waiting');
    expect(requests[0].arguments.diff).toContain("+assert.equal(require('../src/half.js')(9), 3);");
    expect(project.git('rev-parse', 'better')).toBe(project.git('rev-parse', 'main'));
    const later = project.again();
    await later.runner.runs.answer(run_id, answer);
    expect(outcomes(await later.runner.resume(run_id, { onApproval: consent }))).toEqual(expected);
    expect(later.model.requests.map(fixOf)).toEqual(['src/twice.js']);
  });
});

test.each([
  ['an installed package', edit('node_modules/zero/index.js', '0', '1'), 'belongs to a dependency'],
  ['an ignored file', edit('debug.log', '', 'x'), 'ignored by git'],
  ["git's own files", edit('.git', 'gitdir', 'x'), 'part of .git'],
  ['a file outside the worktree', edit('../outside.js', '', 'x'), 'outside the workspace'],
  ['a credential file', edit('.env', '', 'A=1'), 'secret'],
])('a fix that edits %s is refused whole', async (_, change, reason) => {
  const project = improving(fixing(change));
  const result = await project.improve();
  expect(result.data).toMatchObject({ branch: null, fixes: [{ outcome: 'failed' }] });
  expect(result.refusals[0].reason).toContain(reason);
});

test('no hook, filter, diff driver, signer or monitor of the repository runs', async () => {
  const witnesses = tempFolder();
  const files = { ...PROJECT, '.gitattributes': '*.js diff=shown\n*.txt filter=my.crypt\n', 'kept.txt': 'text\n' };
  const project = improving(
    developer({
      'src/add.js': [GOOD, edit('.gitattributes', 'diff=shown', 'diff=shown filter=my.crypt')],
      'src/twice.js': FIXES['src/twice.js'],
    }),
    { files },
  );
  const program = (name) => {
    project.write(`.git/hooks/${name}`, `#!/bin/sh\ntouch ${join(witnesses, name)}\ncat\n`, 0o755);
    return join(project.folder, '.git/hooks', name);
  };
  ['pre-commit', 'commit-msg', 'post-commit', 'post-checkout', 'post-index-change', 'reference-transaction'].map(
    program,
  );
  const settings = ['filter.my.crypt.clean', 'filter.my.crypt.smudge', 'diff.shown.textconv', 'diff.shown.command'];
  for (const key of [...settings, 'diff.external', 'gpg.program', 'core.fsmonitor'])
    project.git('config', key, program(key));
  for (const key of ['commit.gpgsign', 'filter.my.crypt.required']) project.git('config', key, 'true');

  const result = await project.improve({ onApproval: () => true });
  expect(readdirSync(witnesses)).toEqual([]);
  expect(outcomes(result)).toEqual(['committed', 'failed']);
  expect(result.data.fixes[1].note).toContain('needs the git filter "my.crypt"');
  project.git('-c', 'core.fsmonitor=false', 'hash-object', 'kept.txt');
  expect(readdirSync(witnesses)).toEqual(['filter.my.crypt.clean']);
});

test('what edited code writes while the tests run is not committed', async () => {
  const rewrite = "require('node:fs').writeFileSync('test/sums.test.js', '');\n";
  const fixes = { 'src/add.js': [GOOD, edit('src/add.js', 'module', `${rewrite}module`)] };
  const project = improving(developer(fixes));
  await project.improve();
  expect(project.git('diff', '--name-only', 'main', 'better')).toBe('src/add.js');
});

test.skipIf(!sandboxAvailable())('edited code can neither see nor change the checkout', async () => {
  const workspace = tempFolder({ ...PROJECT, 'private.log': 'canary' });
  const [secret, planted] = ['private.log', 'planted.js'].map((name) => JSON.stringify(join(workspace, name)));
  const prying = `const fs = require('node:fs');\nfs.writeFileSync(${planted}, '');\nconsole.log(fs.readFileSync(${secret}, 'utf8'));\n`;
  const project = improving(fixing(edit('src/add.js', 'module', `${prying}module`)), { workspace });
  expect(outcomes(await project.improve())).toEqual(['undone']);
  expect(existsSync(JSON.parse(planted))).toBe(false);
  expect(project.model.requests.at(-1).prompt).toContain('ENOENT');
  expect(project.model.requests.at(-1).prompt).not.toContain(readFileSync(JSON.parse(secret), 'utf8'));
});

test("a model's words reach the commit message as plain text", async () => {
  const summary = '--amend \u001b[31m$(id)\0\nSigned-off-by: x';
  const script = (request) => (fixOf(request) ? { json: { edits: [GOOD], summary } } : fixing()(request));
  const project = improving(script);
  await project.improve();
  expect(project.subjects()).toEqual(['--amend [31m$(id) Signed-off-by: x']);
});
