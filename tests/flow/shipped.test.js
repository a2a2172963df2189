import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig, makeConfig } from '../../src/config/load.ts';
import { Report } from '../../src/config/problems.ts';
import { readYaml } from '../../src/config/yaml.ts';
import { editorSchemas } from '../../src/flow/json-schema.ts';
import { checkFlowFile, readFlow } from '../../src/flow/load.ts';
import { shippedFlows } from '../../src/flow/shipped.ts';
import { surveyFlow } from '../../src/flow/survey.ts';
import { tempFolder } from '../support/runs.js';
import { task } from './support.js';

const catalogue = makeConfig();
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const validator = (name) => new Ajv({ strict: false }).compile(JSON.parse(read(`schemas/${name}.schema.json`)));
const fitsFlowSchema = validator('flow');

test('nine flows are shipped', () => {
  expect(
    shippedFlows()
      .map(({ name }) => name)
      .join(' '),
  ).toBe(
    'comprehensive-review deep-research improve review review-lite security-audit security-scan self-improve support-triage',
  );
});

test.each(shippedFlows())(
  '$name loads cleanly, names no model, and meets no trust rule',
  ({ name, file, parameters }) => {
    const needed = Object.keys(parameters).filter((key) => parameters[key].default === undefined);
    const { flow, warnings } = readFlow(name, Object.fromEntries(needed.map((key) => [key, 'x'])), { catalogue });
    const { endpoints, problems } = surveyFlow(flow, catalogue);
    expect([...warnings, ...problems]).toEqual([]);
    expect(flow.name).toBe(name);
    expect(endpoints.map((endpoint) => endpoint.name)).toEqual(['default']);
    expect(fitsFlowSchema(readYaml(readFileSync(file, 'utf8'), new Report()).value)).toBe(true);
  },
);

test('deep-research keeps the workspace away from a search server', () => {
  const config = makeConfig({ mcp_servers: { web: { command: 'search' } } });
  const { flow } = readFlow('deep-research', { question: 'Why?', search_server: 'web' }, { catalogue: config });
  expect(surveyFlow(flow, config)).toMatchObject({
    problems: [],
    endpoints: [{ kind: 'model' }, { name: 'web', agents: ['search'] }],
  });
});

test('a file named like a shipped flow does not take its place', () => {
  const folder = tempFolder({
    review: { tasks: [task('planted')] },
    'main.json': {
      tasks: [
        { id: 'a', flow: 'review' },
        { id: 'b', flow: './review' },
      ],
    },
  });
  const { tasks } = readFlow(join(folder, 'main.json')).flow;
  expect(tasks.map(({ flow }) => flow.definition.tasks[0].id)).toEqual(['scout', 'planted']);
});

test('the editor schemas are current; `node scripts/write-schemas.mjs` writes them', () => {
  for (const [name, schema] of Object.entries(editorSchemas()))
    expect(JSON.parse(read(`schemas/${name}`))).toEqual(schema);
});

test('the editor schema takes placeholders and single values, and refuses misspelt keys', () => {
  expect(fitsFlowSchema({ max_hops: '{{ n }}', 'x-note': 1, tasks: [task('copy', { depends_on: 'a' })] })).toBe(true);
  expect(fitsFlowSchema({ max_hops: 'many', tasks: [task('a')] })).toBe(false);
  expect(fitsFlowSchema({ tasks: [task('a', { depends_no: [] })] })).toBe(false);
});

const examples = (page) =>
  [...read(`docs/${page}.md`).matchAll(/```(yaml|toml)\n(.*?)```/gs)].map(([, format, text]) => ({ format, text }));

test('the examples in the flow reference load cleanly', () => {
  const files = examples('flow-files').map(({ format, text }, index) => [`${index}.${format}`, text]);
  const folder = tempFolder(Object.fromEntries(files));
  expect(files.length).toBeGreaterThan(3);
  for (const [name] of files) expect(checkFlowFile(join(folder, name), {}, { catalogue }).problems).toEqual([]);
});

test('the example config loads, and fits its editor schema', () => {
  const [{ text }] = examples('configuration');
  expect(
    loadConfig({ file: join(tempFolder({ 'c.yaml': text }), 'c.yaml'), env: {} }).models.default.model,
  ).toBeDefined();
  expect(validator('config')(parse(text))).toBe(true);
});
