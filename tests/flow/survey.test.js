import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { checkFlow, defineFlow, formatProblem, readFlow } from '../../src/flow/load.ts';
import { surveyFlow } from '../../src/flow/survey.ts';
import { tempFolder } from '../support/runs.js';
import { task } from './support.js';

const config = makeConfig(
  {
    providers: { cheap: { base_url: 'https://cheap.example/v1', api_key: '${UNSET}', clearance: 'public' } },
    models: { fast: 'cheap/small' },
    mcp_servers: {
      web: { url: 'https://web.example/mcp?key=hidden', label: 'public' },
      wiki: { command: 'wiki-server', clearance: 'sensitive' },
    },
  },
  {},
);
const survey = (flow, allow) => surveyFlow(defineFlow(flow), config, allow);
const findings = (...tasks) => survey({ tasks }).problems.map(formatProblem);
const reader = task('read', { files: ['plan.md'] });
const after = (more) => task('next', { depends_on: 'read', tools: [], ...more });

test('every endpoint and grant is listed, without keys', () => {
  const tasks = [
    task('a', { model: 'fast', tools: ['web.search'] }),
    task('b', { operations: ['read', 'write'], verification: { verifier_model: 'embedded/tiny' } }),
    task('plan', { tools: [], generates_tasks: true, grants: ['build', 'wiki'] }),
  ];
  const { endpoints, grants } = survey({ tasks });
  expect(endpoints).toEqual([
    { kind: 'model', name: 'cheap/small', address: 'https://cheap.example/v1', clearance: 'public', agents: ['a'] },
    { kind: 'mcp', name: 'web', address: 'https://web.example/mcp', clearance: 'public', agents: ['a'] },
    { kind: 'model', name: 'default', clearance: 'sensitive', agents: ['b', 'plan', 'plan (planned tasks)'] },
    { kind: 'model', name: 'embedded/tiny', clearance: 'secret', agents: ['b (verifiers)'] },
    { kind: 'mcp', name: 'wiki', address: 'wiki-server', clearance: 'sensitive', agents: ['plan (planned tasks)'] },
  ]);
  expect(grants).toEqual([
    { agent: 'a', grants: ['web.search'] },
    { agent: 'b', grants: ['write'] },
    { agent: 'plan (planned tasks)', grants: ['build'] },
  ]);
  expect(survey({ tasks: [task('a')] }, ['write']).grants).toEqual([{ agent: 'a', grants: ['write'] }]);
});

test('a path that must break a clearance is an error that names the route and the remedy', () => {
  expect(findings(reader, after(), task('last', { depends_on: 'next', model: 'fast' }))).toEqual([
    expect.stringMatching(
      /^tasks\[2\]: error: .*workspace \(plan.md\) by way of read > next .*raise "clearance" for the model cheap\/small/,
    ),
  ]);
  expect(findings({ ...reader, verification: { verifier_model: 'fast' } })).toEqual([
    expect.stringContaining('verification: error'),
  ]);
});

test('a path that depends on what an agent reads is a warning, and one with nothing to read is fine', () => {
  expect(findings(task('read'), after({ clearance: 'public' }))).toEqual([
    expect.stringContaining('warning: This is refused if'),
  ]);
  expect(findings(task('read', { tools: [] }), after({ clearance: 'public' }))).toEqual([]);
});

test('declassify clears the path', () => {
  expect(
    findings({ ...reader, declassify: 'public', output_schema: { type: 'boolean' } }, after({ clearance: 'public' })),
  ).toEqual([]);
});

test('a labelled parameter reaches only the tasks that use it, even before it has a value', () => {
  const flow = {
    parameters: { pin: { label: 'secret' } },
    tasks: [task('a'), task('b', { mandate: 'Use {{ pin }}' })],
  };
  for (const params of [{}, { pin: 'q"7' }]) {
    const { problems } = surveyFlow(checkFlow(JSON.stringify(flow), params).flow, config);
    expect(problems).toMatchObject([
      { severity: 'error', path: ['tasks', 1], message: expect.stringContaining('parameter:pin') },
    ]);
  }
});

test('private data, untrusted text and a way out are found, with what the gate would do', () => {
  expect(findings(task('a', { mcp_servers: 'web' }))).toEqual([
    expect.stringMatching(/joins private data from workspace.*server web.*waits for approval/),
  ]);
  expect(findings(reader, after({ tools: ['wiki.post'] }))).toEqual([expect.stringContaining('could make it leak')]);
  expect(findings(task('a', { mcp_servers: ['web', 'wiki'], operations: [] }))).toEqual([]);
});

test('data is followed through the blackboard, back-edges, handoffs and sub-flows', () => {
  const searcher = task('search', { mcp_servers: 'web', operations: [] });
  const joins = [expect.stringContaining('joins private data')];
  expect(findings(reader, searcher)).toEqual([]);
  expect(findings(reader, { ...searcher, mandate: 'Call bb_read.' })).toEqual(joins);
  expect(findings(searcher, { ...reader, depends_on: 'search', back_edges: { target: 'search' } })).toEqual(joins);

  const nodes = [
    { id: 'a', operations: ['read'] },
    { id: 'b', endpoint: 'http://localhost:1/mcp' },
  ];
  expect(survey({ entry: 'a', nodes, edges: [{ from: 'a', to: 'b' }] }).problems.map(formatProblem)).toEqual(joins);

  const folder = tempFolder({
    'main.json': { tasks: [reader, { id: 'sub', depends_on: 'read', flow: 'sub.json' }] },
    'sub.json': { tasks: [searcher] },
  });
  expect(surveyFlow(readFlow(join(folder, 'main.json')).flow, config).problems).toMatchObject([
    { file: join(folder, 'sub.json'), message: expect.stringContaining('"sub/search" joins') },
  ]);
});

test('a chain of 20,000 tasks is followed to its end', () => {
  const chain = Array.from({ length: 20_000 }, (_, index) =>
    task(`t${index}`, { tools: [], depends_on: index ? `t${index - 1}` : 'read' }),
  );
  const last = task('last', { depends_on: 't19999', clearance: 'public' });
  expect(survey({ tasks: [last, ...chain.reverse(), reader] }).problems).toMatchObject([
    { severity: 'error', path: ['tasks', 0] },
  ]);
});
