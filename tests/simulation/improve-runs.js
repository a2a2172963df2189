// Runs of `weir improve` on a real git repository, which outlives each crash as the world does.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeConfig } from '../../src/config/load.ts';
import { improveSpec } from '../../src/improve/spec.ts';
import { developer, edit, repository } from '../improve/support.js';
import { chance } from './chance.js';

const FILES = ['a.js', 'b.js'];
const CHECK = `for file in ${FILES.join(' ')}; do read line < $file; case $line in *broken*) echo $line; exit 1;; esac; done`;

/** An edit that was applied twice would leave its mark twice. */
const mend = (file, mark = 'mended') => [edit(file, 'code', `code ${mark}`), edit(file, ' // BUG', '')];

/** What the model proposes for a file, by the prompt. */
const FATES = {
  mended: (file) => mend(file),
  'mended at the second try': (file, prompt) => mend(file, prompt.includes('They broke') ? 'mended' : 'broken'),
  'mended after an edit that does not apply': (file, prompt) =>
    prompt.includes('Edit 3 failed') ? mend(file) : [...mend(file), edit(file, 'absent', '')],
  'mended over two cycles': (file, prompt) =>
    prompt.includes('begun') ? mend(file) : [edit(file, 'code', 'code begun')],
  'mended along with the tests': (file) => [...mend(file), edit('check.sh', 'done', 'done # looked at')],
  'never mended': (file) => mend(file, 'broken'),
  declined: () => [],
};

export async function improveRun(seed, folder) {
  const dice = chance('improve', seed);
  const [checkout, pristine, bin] = ['checkout', 'pristine', 'bin'].map((name) => join(folder, name));
  for (const each of [checkout, bin]) mkdirSync(each);
  for (const file of FILES) writeFileSync(join(checkout, file), 'code // BUG\n');
  writeFileSync(join(checkout, 'check.sh'), CHECK);
  const { git } = repository(checkout);
  rmSync(join(checkout, '.git/hooks'), { recursive: true, force: true });
  cpSync(checkout, pristine, { recursive: true });
  // With no sandbox on the PATH, every machine asks the same questions.
  for (const name of ['git', 'sh']) symlinkSync(String(execFileSync('which', [name])).trim(), join(bin, name));

  const fates = FILES.map(() => dice.pick(Object.keys(FATES)));
  const fixes = FILES.map((file, index) => [file, ({ prompt }) => FATES[fates[index]](file, prompt)]);
  const answer = developer(Object.fromEntries(fixes));
  const setting = {
    config: makeConfig({ commands: { test: ['sh', 'check.sh'] } }),
    env: { PATH: bin },
    home: join(folder, 'home'),
  };
  const cycles = fates.includes('mended over two cycles') ? 2 : 1;
  const spec = await improveSpec({ target: checkout, cycles, branch: 'better' }, setting);
  let replies = 0;

  return {
    setting,
    settled: true,
    exact: true,
    concurrency: dice.pick([1, 4]),
    spec() {
      for (const used of [checkout, spec.data.worktree]) rmSync(used, { recursive: true, force: true });
      cpSync(pristine, checkout, { recursive: true });
      return spec;
    },
    /** No two summaries are alike, so a commit that is made again is another commit. */
    reply(request) {
      const { json } = answer(request);
      return { json: json.edits ? { ...json, summary: `${json.summary} (reply ${++replies})` } : json };
    },
    steady: (text) => text?.replace(/\b[\da-f]{12,}\b| \(reply \d+\)/g, ''),
    /** The branch's commits, how often it has moved, and anything else that the run has left or changed. */
    remains: () =>
      [
        git('log', '--branches', '--format=[%D] %s %T'),
        git('log', '--walk-reflogs', '--branches', '--format=%T'),
        git('worktree', 'list', '--porcelain'),
        git('status', '--porcelain'),
        ...readdirSync(join(setting.home, 'worktrees')),
      ]
        .flatMap((text) => text.replace(/ \(reply \d+\)/g, '').split('\n'))
        .sort(),
  };
}
