import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { claim, filesAsked } from '../iterative/support.js';
import { call, tempFolder } from '../support/runs.js';
import { consent, developer, edit, FIXES, fixOf, improving, outcomes, PROJECT } from './support.js';

const ADD = { 'src/add.js': FIXES['src/add.js'] };

describe('a cycle', () => {
  test('commits the fixes that pass, undoes the one that does not, and leaves a dirty checkout as it was', async () => {
    const project = improving(developer(), { config: {} });
    project.write('src/add.js', 'half-typed(');
    project.write('staged.txt', 'staged');
    project.git('add', 'staged.txt');
    project.write('notes.txt', 'untracked');
    const before = project.state();
    const result = await project.improve();

    expect(outcomes(result)).toEqual(['committed', 'undone', 'committed']);
    expect(project.subjects()).toEqual(['Mend src/add.js', 'Mend src/twice.js']);
    expect(project.git('diff', '--name-only', 'main', 'better')).toBe('src/add.js\nsrc/twice.js');
    expect(result.output).toContain('2 fixes are on the branch better');
    expect(result.output).toContain('undone: npm run test failed with exit status 1.');
    expect(project.state()).toEqual(before);
    expect(project.git('worktree', 'list').split('\n')).toHaveLength(1);
    expect(readdirSync(join(project.home, 'worktrees'))).toEqual([]);
  });

  test('shows the model how the tests failed, and keeps its second try', async () => {
    const half = ({ prompt }) =>
      prompt.includes('AssertionError') ? [edit('src/half.js', 'a >> 1; // BUG', 'a / 2;')] : FIXES['src/half.js'];
    const project = improving(developer({ 'src/half.js': half }));
    expect(outcomes(await project.improve())).toEqual(['committed']);
    expect(project.git('diff', '--name-only', 'main', 'better')).toBe('src/half.js');
  });

  test('lets the model read other files, and tells it of an edit that does not apply', async () => {
    const fixes = {
      'src/add.js': ({ prompt }) =>
        prompt.includes('is not in the file') ? ADD['src/add.js'] : [edit('src/add.js', 'x - y', 'z')],
    };
    const script = (request) =>
      fixOf(request) && request.results.length === 0
        ? call('file_read', { path: 'src/half.js' })
        : developer(fixes)(request);
    const project = improving(script);
    expect(outcomes(await project.improve())).toEqual(['committed']);
    expect(project.model.requests.at(-1).results[0]).toContain('a >> 1');
  });

  test('goes on after a fix for which the model gives nothing usable, or sees no need', async () => {
    const script = (request) =>
      fixOf(request) === 'src/add.js' ? 'Done!' : developer({ ...FIXES, 'src/half.js': [] })(request);
    expect(outcomes(await improving(script).improve())).toEqual(['failed', 'declined', 'committed']);
  });

  test('is followed by one that audits only what changed, and none follows a cycle that changes nothing', async () => {
    const project = improving(developer());
    const result = await project.improve({ cycles: 9 });
    expect(result.data).toMatchObject({ cycles: 2, open: [] });
    expect(outcomes(result)).toHaveLength(3);
    expect(filesAsked(project.model).filter((file) => file !== 'check.js')).toEqual(
      ['add', 'add', 'half', 'twice', 'twice'].map((name) => `src/${name}.js`),
    );
  });

  test('leaves no branch when there is nothing to fix', async () => {
    const project = improving(developer({}));
    expect((await project.improve({ cycles: 3 })).data).toMatchObject({ branch: null, cycles: 1 });
    expect(project.git('branch', '--list', 'better')).toBe('');
  });

  test('fixes nothing that the auditor made up, and says how much it set aside', async () => {
    const result = await improving(() => ({ json: { findings: [claim()] } })).improve();
    expect(result.data).toMatchObject({ fixes: [], unconfirmed: 4 });
    expect(result.output).toContain('is not in the file: 4.');
  });

  test('fails, rather than find nothing, when the model can audit no file', async () => {
    const result = await improving(() => 'Looks fine.').improve();
    expect(result).toMatchObject({ status: 'failed', data: { audited: 0 } });
  });

  test('keeps to a target folder inside the repository, and finds the tests above it', async () => {
    const fixes = { 'add.js': [edit('add.js', 'a - b; // BUG', 'a + b;')], 'half.js': [edit('../check.js', 'x', 'y')] };
    const project = improving(developer(fixes), { config: {} });
    const result = await project.improve({ target: join(project.folder, 'src') });
    expect(result.data.fixes).toMatchObject([{ outcome: 'committed', files: ['src/add.js'] }, { outcome: 'failed' }]);
  });
});

describe('before any model call', () => {
  test.each([
    ['the tests fail', { 'src/half.js': 'module.exports = () => 0;' }, /must pass before.*AssertionError/s],
    ['there are no tests', { 'package.json': '{}' }, /no test command/],
  ])('the run stops if %s, and leaves nothing behind', async (_, changes, message) => {
    const project = improving([], { files: { ...PROJECT, ...changes }, config: {} });
    expect((await project.improve()).error).toMatch(message);
    expect(project.model.requests).toEqual([]);
    expect(project.git('branch', '--list', 'better')).toBe('');
    expect(readdirSync(join(project.home, 'worktrees'))).toEqual([]);
  });

  test('a bad target or branch is refused', async () => {
    const project = improving([]);
    await expect(project.improve({ target: tempFolder() })).rejects.toThrow('not in a git checkout');
    await expect(project.improve({ target: join(project.folder, 'node_modules') })).rejects.toThrow('is committed');
    await expect(project.improve({ branch: 'main' })).rejects.toThrow('exists already');
    await expect(project.improve({ branch: 'main/more' })).rejects.toThrow('exists already');
    for (const branch of ['a b', '--force', '@{-1}', '', 'HEAD'])
      await expect(project.improve({ branch })).rejects.toThrow('not a valid name');
    expect(await project.runner.runs.list()).toEqual([]);
  });

  test('a machine with no sandbox asks first, and runs nothing if the person says no', async () => {
    const bin = tempFolder();
    symlinkSync(execFileSync('which', ['git'], { encoding: 'utf8' }).trim(), join(bin, 'git'));
    symlinkSync(process.execPath, join(bin, 'node'));
    const witness = join(tempFolder(), 'ran');
    const files = { ...PROJECT, 'check.js': `require('node:fs').writeFileSync(${JSON.stringify(witness)}, '');` };
    const project = improving(developer(ADD), { files, env: { PATH: bin } });
    expect((await project.improve({ onApproval: () => false })).error).toContain('without a sandbox');
    expect(existsSync(witness)).toBe(false);
    expect(outcomes(await project.improve())).toEqual(['committed']);
    expect(existsSync(witness)).toBe(true);
  });
});

describe('installed dependencies', () => {
  test('are a copy, so tests may write among them', async () => {
    const check = `${PROJECT['check.js']}require('node:fs').writeFileSync('node_modules/zero/cache', '');`;
    const project = improving(developer(ADD), { files: { ...PROJECT, 'check.js': check } });
    const before = project.state();
    expect(outcomes(await project.improve())).toEqual(['committed']);
    expect(project.state()).toEqual(before);
  });

  test('that link to a package of the project lead to the fix, and not to the checkout', async () => {
    const check = "require('node:assert').equal(require('own/half.js')(8), 4);";
    const project = improving(developer({ 'src/half.js': FIXES['src/half.js'] }), {
      files: { ...PROJECT, 'check.js': check },
    });
    symlinkSync(join(project.folder, 'src'), join(project.folder, 'node_modules/own'));
    expect(outcomes(await project.improve())).toEqual(['undone']);
  });

  test.skipIf(spawnSync('python3', ['-c', 'import venv']).status !== 0)(
    'of an editable Python install lead to the fix',
    async () => {
      const workspace = tempFolder({
        '.gitignore': '.venv\n',
        'src/sums.py': 'def half(a):\n    return a >> 1  # BUG\n\ndef add(a, b):\n    return a - b  # BUG\n',
        'test_sums.py': 'import sums\nassert sums.half(8) == 4\n',
      });
      execFileSync('python3', ['-m', 'venv', '--without-pip', '.venv'], { cwd: workspace });
      const fix = ({ prompt }) => [
        prompt.includes('line:     return a >> 1')
          ? edit('src/sums.py', '>> 1', '>> 2')
          : edit('src/sums.py', 'a - b', 'a + b'),
      ];
      const config = { commands: { test: ['./.venv/bin/python', 'test_sums.py'] } };
      const project = improving(developer({ 'src/sums.py': fix }), { workspace, config });
      const [python] = readdirSync(join(workspace, '.venv/lib'));
      project.write(`.venv/lib/${python}/site-packages/sums.pth`, `${workspace}/src\n`);
      expect(outcomes(await project.improve())).toEqual(['undone', 'committed']);
    },
  );
});

describe('a resumed run', () => {
  const interrupted = async (project) => {
    const stop = new AbortController();
    const onEvent = ({ type, task }) => type === 'tool_started' && task === 'fix[1.3]' && stop.abort();
    const result = await project.improve({ signal: stop.signal, onEvent });
    expect(result.status).toBe('interrupted');
    return () => project.again({}, []).runner.resume(result.run_id, { onApproval: consent });
  };

  test('asks the model nothing twice, even if its worktree has been deleted', async () => {
    const project = improving(developer());
    const resume = await interrupted(project);
    rmSync(join(project.home, 'worktrees'), { recursive: true });
    expect(outcomes(await resume())).toEqual(['committed', 'undone', 'committed']);
    expect(project.subjects()).toEqual(['Mend src/add.js', 'Mend src/twice.js']);
  });

  test('audits the branch, and not an untested edit that a power cut left in the worktree', async () => {
    const project = improving(developer(ADD));
    const stop = new AbortController();
    const onEvent = ({ type, task }) => type === 'job_ended' && task === 'prepare' && stop.abort();
    const { run_id } = await project.improve({ signal: stop.signal, onEvent });
    const { workspace } = await project.runner.runs.find(run_id);
    writeFileSync(join(workspace, 'src/add.js'), 'module.exports = (a, b) => a + b;\n');
    expect(outcomes(await project.runner.resume(run_id, { onApproval: consent }))).toEqual(['committed']);
  });

  test('does not overwrite a branch that somebody else has moved', async () => {
    const project = improving(developer());
    const resume = await interrupted(project);
    const tip = project.git('rev-parse', 'better');
    project.git('update-ref', 'refs/heads/better', 'main');
    expect((await resume()).error).toContain('has moved the branch');
    project.git('update-ref', 'refs/heads/better', tip);
    expect((await resume()).status).toBe('completed');
    expect(project.subjects()).toHaveLength(2);
  });
});
