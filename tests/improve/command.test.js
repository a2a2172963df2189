import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { expect, test } from 'vitest';
import { commandLine } from '../support/command.js';
import { developer, outcomes, PROJECT, repository } from './support.js';

const GIT = execFileSync('which', ['git'], { encoding: 'utf8' }).trim();
const IMPROVE = ['improve', '--target', '.', '--cycles', '2', '--branch', 'better', '--run-id', 'run'];

async function project() {
  const model = ({ messages }) =>
    JSON.stringify(developer()({ prompt: messages.map((m) => m.content).join('\n') }).json);
  const weir = await commandLine({ files: PROJECT, model, config: { commands: { test: ['node', 'check.js'] } } });
  /** Where there is no sandbox, a run first waits for consent. */
  const run = async (args, options) => {
    const ended = await weir.run(args, options);
    const more = args.filter((arg) => arg === '--json');
    return ended.status === 3 ? weir.run(['runs', 'approve', 'run', '--resume', ...more], options) : ended;
  };
  return { weir, run, ...repository(weir.cwd) };
}

test('the command prints what it committed and what it undid', async () => {
  const { run, subjects } = await project();
  const { status, stdout } = await run(IMPROVE);
  expect(status).toBe(0);
  expect(stdout).toMatch(/2 fixes are on the branch better.*src\/half.js:1.*undone/s);
  expect(subjects()).toEqual(['Mend src/add.js', 'Mend src/twice.js']);
  const again = await run(IMPROVE);
  expect([again.status, again.stderr]).toEqual([2, expect.stringContaining('"better" exists already')]);
});

test.each([
  ['while the worktree is half made', '*"worktree add"*', '$git "$@"'],
  [
    'with its edits applied, and git holding a lock',
    '*update-index*',
    'touch "$(echo "$3" | cut -d= -f2-)/index.lock"',
  ],
  ['after making a commit, and before recording it', '*commit-tree*', '$git "$@"'],
  ['just before the branch moves', '*"update-ref -m"*', ':'],
  ['just after the branch moves', '*"update-ref -m"*', '$git "$@"'],
  ['while it clears the worktree away', '*"worktree list"*', ':'],
])('a run that is killed %s resumes to the same commits, and repeats no call', async (_, pattern, lastAct) => {
  const { weir, run, subjects, state, git } = await project();
  const before = state();
  const script = `#!/bin/sh\ngit=${GIT}\ncase "$*" in ${pattern}) ${lastAct}; kill -KILL $PPID; exit 1;; esac\nexec $git "$@"\n`;
  const killer = weir.write('../bin/git', script);
  chmodSync(killer, 0o755);
  expect((await run(IMPROVE, { env: { PATH: dirname(killer) + delimiter + process.env.PATH } })).signal).toBe(
    'SIGKILL',
  );

  const { status, json } = await run(['runs', 'resume', 'run', '--json']);
  expect([status, outcomes(json)]).toEqual([0, ['committed', 'undone', 'committed']]);
  expect(subjects()).toEqual(['Mend src/add.js', 'Mend src/twice.js']);
  expect(git('rev-parse', 'better')).toBe(json.data.head);
  // Four audits and a plan, four tries at three fixes, and two audits of what changed.
  expect(weir.server.requests).toHaveLength(11);
  expect(state()).toEqual(before);
  expect(git('worktree', 'list').split('\n')).toHaveLength(1);
});
