// npm runs this to build Weir: after installing a checkout, before packing it, and when installing from a git URL.
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const BUILD_INPUTS = ['package-lock.json', 'tsconfig.json', 'scripts', 'src', 'ui'];
const FOR_CHECKS_ONLY = /^(@biomejs\/|@modelcontextprotocol\/server-|fast-check$|playwright|vitest$)/;

const { env } = process;
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
/** Output goes to stderr, so that it does not spoil that of `npm pack --json`. */
const node = (args, cwd) => execFileSync(process.execPath, args, { cwd, stdio: ['ignore', 2, 2] });

/** Builds in a temporary folder, with the locked versions of the tools and without the large optional peers. */
function buildWithBorrowedTools() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-build-'));
  try {
    for (const name of BUILD_INPUTS) cpSync(name, join(folder, name), { recursive: true });
    const { peerDependencies, peerDependenciesMeta, ...rest } = manifest;
    const tools = Object.entries(manifest.devDependencies).filter(
      ([name]) => !(name in peerDependencies) && !FOR_CHECKS_ONLY.test(name),
    );
    const write = (content) => writeFileSync(join(folder, 'package.json'), JSON.stringify(content));
    write({ ...rest, devDependencies: Object.fromEntries(tools) });
    // The flags of the npm that started this script reach the next one through the environment.
    const afresh = ['--no-global', '--location=project', '--no-dry-run', '--include=dev', '--include=optional'];
    node([env.npm_execpath, 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', ...afresh], folder);
    write(manifest);
    node(['scripts/build.mjs'], folder);
    rmSync('dist', { recursive: true, force: true });
    for (const made of ['dist', ...manifest.bundleDependencies.map((name) => `node_modules/${name}`)]) {
      cpSync(join(folder, made), made, { recursive: true });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * For `install -g git+…`, npm 10 and 11 mean to install the clone's dependencies, but link the clone into the global
 * folder instead. They would then unpack Weir through that link, delete the clone and report success. So the link gives
 * way to the empty folder that they expect; they run this script again to pack.
 *
 * Weir bundles one dependency for the sake of this: npm unpacks such a package before all others, and so writes nothing
 * into the folder while it is being swapped.
 */
function undoStrayLink() {
  const place = join(env.npm_config_global_prefix, 'lib/node_modules', manifest.name);
  if (!existsSync(place) || realpathSync(place) !== realpathSync('.')) return;
  unlinkSync(place);
  mkdirSync(place);
}

if (env._PACOTE_NO_PREPARE_ && env.npm_config_global === 'true') undoStrayLink();
else if (existsSync('node_modules/rolldown')) node(['scripts/build.mjs']);
else buildWithBorrowedTools();
