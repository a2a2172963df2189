import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configFolder, dataFolder } from '../../src/config/folders.ts';
import { loadConfig, makeConfig } from '../../src/config/load.ts';
import { expandVariables } from '../../src/config/variables.ts';
import { tempFolder } from '../support/runs.js';

const fromText = (text, env = {}) => loadConfig({ file: join(tempFolder({ 'c.yaml': text }), 'c.yaml'), env });

test('with no file or an empty one, there are the built-in personas and the default limits', () => {
  const config = loadConfig({ env: { XDG_CONFIG_HOME: tempFolder({}) } });
  expect(Object.keys(config.personas)).toHaveLength(19);
  expect(config).toMatchObject({
    limits: { generated_tasks: 1000, planner_depth: 3, hosted_tokens: 5e6 },
    keep_transcripts: false,
  });
  expect(fromText('# nothing yet\nproviders:\n')).toEqual(config);
  expect(fromText('')).toEqual(config);
});

test('--config comes before WEIR_CONFIG, and that before the config folder', () => {
  const naming = (model) => ({ models: { default: model } });
  const folder = tempFolder({
    'flag.yaml': naming('flag'),
    'env.yaml': naming('env'),
    'weir/config.yaml': naming('folder'),
  });
  const env = { XDG_CONFIG_HOME: folder, WEIR_CONFIG: join(folder, 'env.yaml') };
  const chosen = (lookup) => loadConfig(lookup).models.default.model;
  expect(chosen({ file: join(folder, 'flag.yaml'), env })).toBe('flag');
  expect(chosen({ env })).toBe('env');
  expect(chosen({ env: { XDG_CONFIG_HOME: folder } })).toBe('folder');
  expect(() => chosen({ file: join(folder, 'none.yaml'), env })).toThrow('none.yaml: error: There is no such file.');
});

test('the folders follow the environment, but never into the current folder', () => {
  expect(dataFolder({ WEIR_HOME: '/a', XDG_DATA_HOME: '/b' })).toBe('/a');
  expect(dataFolder({ XDG_DATA_HOME: '/b' })).toBe('/b/weir');
  expect(configFolder({ XDG_CONFIG_HOME: '/c' })).toBe('/c/weir');
  expect(configFolder({ XDG_CONFIG_HOME: '.' })).toBe(configFolder({}));
});

test('variables are expanded once, and their values add no structure', () => {
  const env = { KEY: 'a: "${B}" $&\nb', SLOTS: '4' };
  const { providers } = fromText('providers:\n  openai:\n    api_key: ${KEY}\n    concurrency: ${SLOTS}', env);
  expect(providers.openai).toEqual({ type: 'openai', api_key: env.KEY, concurrency: 4 });
  expect(expandVariables('${NONE:-x} $${KEY} $KEY', env)).toBe('x ${KEY} $KEY');
  expect(() => expandVariables('${constructor}', env)).toThrow('constructor is not set');
});

test('an unset variable stops only the run that uses that provider or server', () => {
  const config = fromText(`providers:
  far: { base_url: "\${FAR_URL}", clearance: public }
  near: { base_url: "http://localhost:8080/v1" }
mcp_servers:
  git: { command: "\${TOOLS}/git", env: { TOKEN: "\${GIT_TOKEN}" } }`);
  expect(config.providers.near).toEqual({ type: 'openai-compatible', base_url: 'http://localhost:8080/v1' });
  expect(config.providers.far.clearance).toBe('public');
  expect(() => config.providers.far.base_url).toThrow(/FAR_URL is not set.*providers.far.base_url/);
  expect(() => config.mcp_servers.git.env).toThrow(expect.objectContaining({ code: 'setup' }));
  expect(() => fromText('providers:\n  openai:\n    clearance: ${LEVEL}')).toThrow(
    '3:16: error: The environment variable LEVEL',
  );
});

test('a persona replaces the built-in one, and its prompt is not expanded', () => {
  const { personas } = makeConfig(
    { personas: { scout: { system_prompt: 'Explain ${HOME}.', model: 'auto' } } },
    { HOME: '/h' },
  );
  expect(personas.scout).toEqual({ system_prompt: 'Explain ${HOME}.' });
  expect(personas.constructor).toBeUndefined();
});

test("a server starts in the config's folder, and its relative paths are found from there", () => {
  const folder = tempFolder({
    'c.yaml': 'mcp_servers:\n  a: { command: ./serve, args: [--port, 010] }\n  b: { command: npx, cwd: tools }',
  });
  expect(loadConfig({ file: join(folder, 'c.yaml'), env: {} }).mcp_servers).toEqual({
    a: { command: join(folder, 'serve'), args: ['--port', '010'], cwd: folder },
    b: { command: 'npx', cwd: join(folder, 'tools') },
  });
});

test.each(['\r\n', '\r'])('a file with a byte order mark and %j between lines reads the same', (end) => {
  expect(fromText(`\uFEFFlimits:${end}  planner_depth: 2${end}`).limits.planner_depth).toBe(2);
});

test('times and commands may be written as people write them', () => {
  const { limits, commands } = fromText(
    'limits: { build_timeout: 20m }\ncommands: { test: npm run check, build: [make, a b] }',
  );
  expect(limits.build_timeout).toBe(1200);
  expect(commands).toEqual({ test: ['npm', 'run', 'check'], build: ['make', 'a b'] });
});

test('every mistake is reported at once, and no key with it', () => {
  const text = `provider: {}
providers:
  lab: { api_key: k }
  hub: { base_url: "https://me:hunter2@hub.example" }
models: { a: b, b: a }
mcp_servers:
  web: { label: public }
  git: { command: git, clearance: open }
commands: { test: "make && make test" }`;
  const lines = [
    /1:1: .*Did you mean "providers"/,
    /3:3: .*needs a "base_url"/,
    /4:20: .*no user name or password in it\./,
    /5:14: .*a -> b -> a/,
    /7:3: .*either "command" or "url"/,
    /8:35: .*one of public, sensitive, secret/,
    /9:19: .*without a shell/,
  ];
  expect(() => fromText(text)).toThrow(new RegExp(lines.map((line) => line.source).join('.*\n.*')));
  expect(() => fromText(text)).not.toThrow('hunter2');
});

test('a checked config can be checked again', () => {
  const config = makeConfig({ providers: { ollama: null }, models: { default: 'ollama/small' } });
  expect(makeConfig(config)).toEqual(config);
});
