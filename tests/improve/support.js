import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { improveSpec } from '../../src/improve/spec.ts';
import { claim, fileOf } from '../iterative/support.js';
import { setUp, tempFolder } from '../support/runs.js';

export const PROJECT = {
  '.gitignore': 'node_modules\n*.log\n',
  'package.json': JSON.stringify({ name: 'sums', scripts: { test: 'node check.js' } }),
  'check.js': "require('./test/sums.test.js');\nrequire('node:fs').writeFileSync('left-over.txt', 'x');\n",
  'test/sums.test.js': `const assert = require('node:assert');
assert.equal(require('../src/add.js')(2, require('zero')), 2);
assert.equal(require('../src/half.js')(8), 4);
assert.equal(require('../src/twice.js')(2), 4);
`,
  'src/add.js': 'module.exports = (a, b) => a - b; // BUG\n',
  'src/half.js': 'module.exports = (a) => a >> 1; // BUG\n',
  'src/twice.js': 'module.exports = (a) => a * a; // BUG\n',
  'node_modules/zero/index.js': 'module.exports = 0;\n',
};

export const edit = (path, old_string, new_string) => ({ path, old_string, new_string });

/** The fix for `half` breaks the tests. */
export const FIXES = {
  'src/add.js': [edit('src/add.js', 'a - b; // BUG', 'a + b;')],
  'src/half.js': [edit('src/half.js', 'a >> 1; // BUG', 'a / 3;'), edit('src/extra.js', '', 'let unused;\n')],
  'src/twice.js': [edit('src/twice.js', 'a * a; // BUG', 'a * 2;')],
};

/** The file that a fix request is about. */
export const fixOf = ({ prompt }) => /^Fix this finding.*\n- \[\w+\] (.+?):\d/m.exec(prompt)?.[1];

/** Finds the lines marked BUG in the files that it has a fix for, plans them all, and proposes those fixes. */
export const developer =
  (fixes = FIXES) =>
  (request) => {
    const { prompt } = request;
    const file = fixOf(request);
    if (file) {
      const edits = typeof fixes[file] === 'function' ? fixes[file](request) : fixes[file];
      return { json: { edits, summary: `Mend ${file}` } };
    }
    if (!fileOf(request)) return { json: { fix: [...prompt.matchAll(/^(\d+)\. \[/gm)].map(([, n]) => Number(n)) } };
    const lines = fixes[fileOf(request)] ? [...prompt.matchAll(/^(\d+)\t(.*BUG.*)$/gm)] : [];
    return { json: { findings: lines.map(([, line, evidence]) => claim({ line: Number(line), evidence })) } };
  };

/** Commits what is in a folder as a new repository. */
export function repository(folder) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };
  const git = (...args) => execFileSync('git', args, { cwd: folder, env, encoding: 'utf8' }).trim();
  git('init', '-q', '-b', 'main');
  git('add', '-A');
  git('-c', 'user.name=Test', '-c', 'user.email=test@localhost', 'commit', '-qm', 'Start');
  return {
    folder,
    git,
    subjects: (branch = 'better') => git('log', '--reverse', '--format=%s', `main..${branch}`).split('\n'),
    write(path, text, mode) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text, { mode });
    },
    /** Every file of the checkout with its time, and git's own index, HEAD and config. */
    state() {
      const paths = readdirSync(folder, { recursive: true }).filter(
        (path) => !/^\.git\/(?!(index|HEAD|config)$)/.test(path),
      );
      const files = paths.filter((path) => lstatSync(join(folder, path)).isFile());
      return files.map((path) => [
        path,
        readFileSync(join(folder, path), 'latin1'),
        lstatSync(join(folder, path)).mtimeMs,
      ]);
    },
  };
}

/** Where there is no sandbox, the tests agree to run without one. */
export const consent = ({ kind }) => (kind === 'consent' ? true : undefined);

/** Skips npm, which takes longer to start than the suite takes to run. */
const QUICK = { commands: { test: ['node', 'check.js'] } };

export function improving(script, { files = PROJECT, workspace = tempFolder(files), config = QUICK, ...options } = {}) {
  const made = setUp(script, { workspace, config, ...options });
  return {
    ...made,
    ...repository(workspace),
    async improve({ onApproval = consent, onEvent, signal, ...input } = {}) {
      const spec = await improveSpec({ target: workspace, cycles: 1, branch: 'better', ...input }, made.runner);
      return made.runner.start(spec, { onApproval, onEvent, signal });
    },
  };
}

export const outcomes = ({ data }) => data.fixes.map(({ outcome }) => outcome);
