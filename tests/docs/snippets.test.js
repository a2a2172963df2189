import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { shippedFlows } from '../../src/flow/shipped.ts';
import { commandLine } from '../support/command.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(root, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(join(root, page), 'utf8');
const snippets = pages.flatMap((page) =>
  [...textOf(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, code], index) => ({
    name: `${page} #${index + 1}`,
    language,
    code,
  })),
);
const isFlow = ({ language, code }) =>
  language === 'toml' || (language === 'yaml' && /^(tasks|nodes|kind):/m.test(code));

/** The first value that a schema allows. */
function example(schema) {
  if (schema.enum) return schema.enum[0];
  if (schema.anyOf) return example(schema.anyOf[0]);
  if (schema.properties)
    return Object.fromEntries((schema.required ?? []).map((name) => [name, example(schema.properties[name])]));
  if (schema.items) return Array.from({ length: Math.max(1, schema.minItems ?? 0) }, () => example(schema.items));
  return { boolean: true, integer: schema.maximum ?? 1, number: schema.maximum ?? 1 }[schema.type] ?? 'index.js';
}

/** A working folder with Weir installed, and a model that answers anything in the form that is asked for. */
async function playground(files) {
  const model = ({ response_format }) =>
    response_format ? JSON.stringify(example(response_format.json_schema.schema)) : 'An answer.';
  const weir = await commandLine({
    files: { 'index.js': 'text\n', 'logs/day.log': 'The pump failed.\n', ...files },
    model,
  });
  mkdirSync(join(weir.cwd, '../node_modules'));
  symlinkSync(root, join(weir.cwd, '../node_modules/weir'));
  return weir;
}

test.for(snippets.filter(isFlow))('the flow in $name runs', async ({ language, code }) => {
  const weir = await playground({ [`flow.${language}`]: code });
  const { json, stderr } = await weir.run(['flow', 'run', `flow.${language}`, '--input', 'A request', '--json']);
  expect(json, stderr).toMatchObject({ status: 'completed', refusals: [], warnings: [] });
});

test.for(snippets.filter((snippet) => snippet.language === 'yaml' && !isFlow(snippet)))(
  'the config in $name loads',
  async ({ code }) => {
    const variables = Object.fromEntries([...code.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, 'set']));
    const weir = await commandLine({ files: { 'config.yaml': code } });
    expect(loadConfig({ file: join(weir.cwd, 'config.yaml'), env: variables }).limits).toBeDefined();
  },
);

test.for(snippets.filter(({ language }) => language === 'js'))('the program in $name runs', async ({ code }) => {
  const weir = await playground({ 'example.mjs': code });
  const { status, stdout, stderr } = await weir.launch(process.execPath, ['example.mjs']).ended;
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).not.toMatch(/^$|^(failed|null|undefined)\b/);
});

test.for(shippedFlows())(
  'the shipped flow $name runs by name, and the default trust rules block nothing',
  async ({ name, parameters }) => {
    const weir = await playground();
    const params = Object.entries(parameters).flatMap(([key, parameter]) =>
      'default' in parameter ? [] : ['--param', `${key}=.`],
    );
    const { json, stderr } = await weir.run(['flow', 'run', name, ...params, '--input', 'A request', '--json']);
    expect(json, stderr).toMatchObject({ status: 'completed', refusals: [], requests: [] });
  },
);

test.for(pages)('every link in %s leads somewhere', (page) => {
  const anchors = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(root, target)) || (anchor && !anchors(textOf(target)).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
