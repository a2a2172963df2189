import { posix, relative } from 'node:path';
import { isRecord } from '../base/json.ts';
import type { Suite } from './suite.ts';
import type { Worktree } from './worktree.ts';

const anyName = (...patterns: RegExp[]): RegExp =>
  new RegExp(`(?:^|/)(?:${patterns.map(({ source }) => source).join('|')})$`, 'i');

const TEST_FOLDER = /(?:^|\/)(?:tests?|specs?|e2e|cypress|testdata|testing|fixtures|__[a-z]+s__)\//i;
const TEST_NAME = anyName(/(?:tests?|specs?)(?:[._-][^/]*)?\.\w+/, /[^/]*[._-](?:tests?|specs?|cy)\.\w+/);
const CAMEL_TEST_NAME = /[a-z](?:Tests?|Spec)\.\w+$/;
const RUNNER_SETTINGS = anyName(
  /\.?(?:jest|vitest|vite|ava|karma|playwright|jasmine|mocharc|taprc)(?:\.[^/]*)?/,
  /(?:pytest|tox)\.ini|\.rspec|phpunit\.xml[^/]*/,
);
const SET_UP = anyName(
  /package\.json|[tj]sconfig[^/]*\.json|deno\.jsonc?|bunfig\.toml|\.yarnrc[^/]*|\.?(?:babel|swc|nyc|c8)(?:rc|\.config)[^/]*/,
  /setup-?tests?\.\w+|[^/]*\.snap|(?:conftest|noxfile|pytest|unittest|setup|sitecustomize|usercustomize)\.py/,
  /pytest\/.*|pyproject\.toml|\.?pytest\.toml|setup\.cfg|\.coveragerc|Cargo\.toml|build\.rs|rust-toolchain[^/]*|go\.(?:mod|work)/,
  /(?:GNU)?makefile|[^/]*\.mk|CMakeLists\.txt|Rakefile|justfile|pom\.xml|[^/]*\.gradle(?:\.kts)?|gradlew|mvnw/,
  /\.git(?:attributes|ignore|modules|config|lab-ci\.yml)|\.(?:github|githooks|husky|cargo|circleci)\/.*|node_modules\/.*/,
);
/** Where the tests begin in a file that holds both code and tests. */
const INLINE_TESTS = /#\[(?:cfg\((?:all\()?test|(?:\w+::)?test\b)|import\.meta\.vitest/;

const hasTestName = (path: string): boolean => TEST_NAME.test(path) || CAMEL_TEST_NAME.test(path);

/** Whether its name marks a file as a test, or as part of how tests are run. */
export function belongsToTests(path: string): boolean {
  return hasTestName(path) || [TEST_FOLDER, RUNNER_SETTINGS, SET_UP].some((pattern) => pattern.test(path));
}

/** The files of a change that could make the tests pass by altering the tests. A new test file is not one of them. */
export async function testsTouched(
  worktree: Worktree,
  suite: Suite,
  { head, tree, files }: { head: string; tree: string; files: string[] },
): Promise<string[]> {
  const read = (treeish: string, path: string) => worktree.git.ask('cat-file', 'blob', `${treeish}:${path}`);
  const folder = relative(worktree.site.worktree, suite.cwd);
  const beside = (await worktree.git.run('ls-tree', '-z', '--name-only', `${head}:${folder}`)).split('\0');
  const words = [suite.command.join(' ')];
  for (const name of beside.filter((each) => RUNNER_SETTINGS.test(each) || /^package\.json$|makefile$/i.test(each))) {
    const text = (await read(head, posix.join(folder, name))) ?? '';
    if (name === 'package.json') words.push(testPartsOf(text, suite.command));
    // A makefile names every source file, so only its scripts count.
    else words.push(/makefile$/i.test(name) ? (text.match(/\S+\.(?:sh|py|pl|rb|[cm]?js)\b/g)?.join(' ') ?? '') : text);
  }
  const named = new Set(
    (words.join(' ').match(/[\p{L}\p{N}_@./-]+/gu) ?? []).map((word) => posix.join(folder || '.', word)),
  );

  const touched: string[] = [];
  for (const path of files) {
    const before = await read(head, path);
    const newTest = before === undefined && hasTestName(path) && !SET_UP.test(path) && !RUNNER_SETTINGS.test(path);
    const from = before?.search(INLINE_TESTS) ?? -1;
    const inline = from >= 0 && !(await read(tree, path))?.includes(before?.slice(from) as string);
    if ((belongsToTests(path) && !newTest) || named.has(path) || inline) touched.push(path);
  }
  return touched;
}

/** The scripts that the test command reaches, and the settings of test runners. */
function testPartsOf(manifest: string, command: string[]): string {
  const { scripts, jest, mocha, ava, tap } = parsed(manifest);
  const reached = new Set(['test', ...command]);
  const parts = [JSON.stringify([jest, mocha, ava, tap])];
  for (const name of reached) {
    for (const script of isRecord(scripts) ? [`pre${name}`, name, `post${name}`].map((key) => scripts[key]) : []) {
      if (typeof script !== 'string') continue;
      parts.push(script);
      for (const word of script.split(/[\s"';&|]+/)) reached.add(word);
    }
  }
  return parts.join(' ');
}

function parsed(manifest: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(manifest.trim())) as Record<string, unknown>;
  } catch {
    // The tests passed with it as it is, so they make no use of it.
    return {};
  }
}
