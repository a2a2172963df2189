import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { catalogueProblems, checkFlow, defineFlow, FlowError, loadFlow, readFlow } from '../../src/flow/load.ts';
import { tempFolder } from '../support/runs.js';
import { problemsOf, task } from './support.js';

const catalogue = makeConfig();

describe('formats', () => {
  test('YAML, JSON, TOML and a plain object give the same flow', () => {
    const object = { kind: 'dag', name: 'pair', tasks: [task('a'), task('b', { depends_on: ['a'] })] };
    const yaml = `name: pair
tasks:
  - &first { id: a, specialist: analyst, mandate: Work. }
  - <<: *first
    id: b
    depends_on: a
    model: auto
    expected_output:`;
    const toml = `[dag]
name = "pair"
[[dag.tasks]]
id = "a"
specialist = "analyst"
mandate = "Work."
[[dag.tasks]]
id = "b"
specialist = "analyst"
mandate = "Work."
depends_on = ["a"]`;
    const expected = {
      ...object,
      tasks: [task('a', { depends_on: [] }), object.tasks[1]],
      parameters: {},
      values: {},
      personas: {},
    };
    expect(defineFlow(object)).toStrictEqual(expected);
    for (const text of [
      yaml,
      toml,
      JSON.stringify(object, null, '\t'),
      `\uFEFF${toml.replaceAll('\n', '\r\n')}`,
      `---\n${yaml}\n---\n`,
    ]) {
      expect(loadFlow(text)).toStrictEqual(expected);
    }
  });

  test('a number in JSON keeps its spelling where text is wanted', () => {
    expect(loadFlow('{"tasks": [{"id": 1.10, "specialist": "s", "mandate": "m"}]}').tasks[0].id).toBe('1.10');
  });

  test('a [flow] table is a handoff flow', () => {
    const flow = loadFlow(
      '# Desk\n[flow]\nentry = "a"\n[[flow.nodes]]\nid = "a"\n[[flow.nodes]]\nid = "b"\n[[flow.edges]]\nfrom = "a"\nto = "b"',
    );
    expect(flow).toMatchObject({ kind: 'handoff', entry: 'a', edges: [{ from: 'a', to: 'b' }] });
  });

  test('flat TOML is an iterative flow, and max_rounds stays absent unless it is written', () => {
    const flow = loadFlow('name = "scan"\nmap_specialist = "reviewer"');
    expect(flow).toMatchObject({
      kind: 'iterative',
      map_specialist: 'reviewer',
      min_delta: 2,
      scout_mode: 'exhaustive',
    });
    expect(flow).not.toHaveProperty('max_rounds');
  });

  test('defaults are filled in, and a field decides how its value is read', () => {
    const [loaded] = loadFlow(`tasks:
  - id: 007
    specialist: analyst
    mandate: true
    model: 3.10
    timeout: 5m
    max_tokens: "200"
    approval_required: yes
    clearance: Secret
    verification: {}
    back_edges: [{ target: 007 }, { target: 007, condition: "output_contains: a:b", max_iterations: 1 }]`).tasks;
    expect(loaded).toMatchObject({ id: '007', mandate: 'true', model: '3.10', timeout: 300, max_tokens: 200 });
    expect(loaded).toMatchObject({
      approval_required: true,
      clearance: 'secret',
      verification: { agents: 2, threshold: 'majority' },
    });
    expect(loaded.back_edges).toEqual([
      { target: '007', condition: { type: 'always' }, max_iterations: 3 },
      { target: '007', condition: { type: 'output_contains', text: 'a:b' }, max_iterations: 1 },
    ]);
  });

  test('the tasks of a loaded flow can be given to defineFlow again', () => {
    const { tasks } = defineFlow({
      tasks: [
        task('a', { back_edges: [{ target: 'a', condition: 'score_below:50' }] }),
        task('b', { depends_on: 'a', for_each: [1, 2], mandate: '{{ item }} of {{ tasks.a.output }}' }),
        { id: 'c', flow: 'review' },
      ],
    });
    expect(defineFlow({ tasks }).tasks).toStrictEqual(tasks);
  });
});

describe('mistakes', () => {
  test('all are reported at once, each with its place and fix', () => {
    const text = `kind: dag
tasks:
  - id: scout
    specialist: scuot
    mandat: Look around.
    tools: [file_raed]
  - id: plan
    specialist: planner
    mandate: Plan.
    depends_no: [scout]
    temperature: warm
    back_edges:
      - target: plan
        condition: score_under:70
  - id: plan
    specialist: analyst
    depends_on: [scouts]`;
    expect(problemsOf(text, {}, { file: 'f.yaml', catalogue }).split('\n')).toEqual([
      'f.yaml:4:17: error: There is no persona "scuot". Did you mean "scout"?',
      'f.yaml:5:5: error: Unknown key "mandat". Did you mean "mandate"?',
      'f.yaml:6:13: error: There is no tool "file_raed". Did you mean "file_read"?',
      'f.yaml:10:5: error: Unknown key "depends_no". Did you mean "depends_on"?',
      'f.yaml:11:18: error: "temperature" must be a number from 0 to 2, not "warm".',
      expect.stringMatching(/^f.yaml:14:20: error: "score_under:70" is not a condition. Write .*score_below:N/),
      'f.yaml:15:5: error: "mandate" is missing. It says what to do.',
      'f.yaml:15:9: error: The id "plan" is used twice. Rename one.',
      'f.yaml:17:18: error: There is no task "scouts". Did you mean "scout"?',
    ]);
  });

  test('loadFlow throws them as one input error', () => {
    const load = () => loadFlow('tasks: [{ id: a }]');
    expect(load).toThrow(FlowError);
    expect(load).toThrow(expect.objectContaining({ code: 'input', problems: [expect.anything(), expect.anything()] }));
  });

  test('a plain object gets paths in place of positions', () => {
    expect(() => defineFlow({ tasks: [task('a', { depends_on: ['b'] })] })).toThrow('tasks[0].depends_on[0]: error');
  });

  test('TOML has positions too', () => {
    const text =
      '[dag]\n[[dag.tasks]]\nid = "a"\nspecialist = "x"\nmandate = """\nid = 1\n"""\n[[dag.tasks]]\nid = "b"\nspecialist = "x"\nmandate = "y"\n  depends_on = ["c"]\nmodle = "m"';
    expect(problemsOf(text)).toMatch(/^12:16: error: There is no task "c".*\n13:1: error: Unknown key "modle"/);
    expect(problemsOf('[dag]\nname = oops')).toMatch(/^2:8: error/);
  });

  test('a cycle is shown', () => {
    const tasks = [task('a', { depends_on: 'c' }), task('b', { depends_on: 'a' }), task('c', { depends_on: 'b' })];
    expect(problemsOf({ tasks })).toContain('a -> c -> b -> a');
  });

  test.each([
    ['', 'This is empty'],
    ['just words', 'This is not a flow'],
    ['tasks: []', '"tasks" is empty'],
    ['kind: dog\ntasks: []', 'one of dag, handoff, iterative'],
    ['name: a\nname: b', '2:1: error: The key "name" is given twice'],
    ['tasks:\n  - mandate: Do this: then that', 'quote it or put it under "|"'],
    ['tasks:\n  - mandate:\n      Check these:\n        - one', 'must be text that is not blank, not a mapping'],
    ['tasks:\n  - mandate: !important thing', 'Put the value in quotes'],
    ['tasks:\n\t- id: a', 'Indent with spaces'],
    ['name: a\ntasks:\n\t- id: a\n\t  mandate: b', '3:1: error: Tabs'],
    ['kind:\u00A0dag\nname: a', 'no-break space'],
    ['```yaml\nname: a\n```', 'Markdown fence'],
    ['tasks:\n  - mandate: Fix bug #12 first', '2:14: warning: YAML reads " #" as the start of a comment'],
    ['{"name": "a", "x-\\\\": 1,\n"name": "b"}', '2:1: error: The key "name" is given twice'],
    [`{"name": ${'['.repeat(100)}${']'.repeat(100)}}`, 'nested more than 64 deep'],
    ['name: a\n---\nname: b', 'A second document'],
    ['tasks: [{ id: a, prompt: x }]', 'Did you mean "mandate"?'],
    [{ tasks: [task('a/b')] }, 'without #, /, [ or ]'],
    [{ tasks: [task('__proto__')] }, '"id" must be'],
    [{ tasks: [task('a', { depends_on: 'constructor' })] }, 'There is no task "constructor"'],
    [{ tasks: [task('a'), task('b', { back_edges: { target: 'a' } })] }, '"b" does not depend on "a"'],
    [{ tasks: [task('a', { grants: ['write'] })] }, '"grants" is for planners'],
    [{ tasks: [task('a', { generates_tasks: true, for_each: [1] })] }, 'cannot have "for_each"'],
    [{ tasks: [task('a', { timeout: 1e9 })] }, 'up to 24 days'],
    [{ entry: 'b', nodes: [{ id: 'a' }] }, 'There is no node "b"'],
    [{ entry: 'a', nodes: [{ id: 'a' }], edges: [{ from: 'a', to: 'z' }] }, 'There is no node "z"'],
    [{ entry: 'a', nodes: [{ id: 'a' }, { id: 'b' }] }, 'warning: No edges lead from the entry to "b"'],
    [{ entry: 'a', nodes: [{ id: 'a', model_url: 'localhost:80' }] }, 'starts with http://'],
  ])('%j is explained', (flow, message) => {
    expect(problemsOf(flow)).toContain(message);
  });

  test('a message cannot carry a terminal escape', () => {
    expect(problemsOf({ tasks: [task('a', { '\u001b[2J\u009b': 1 })] })).not.toMatch(/\p{Cc}/u);
  });

  test('a file that is missing, a folder or not UTF-8 is explained', () => {
    const folder = tempFolder({ 'wide.yaml': Buffer.from('\uFEFFname: a', 'utf16le') });
    expect(() => readFlow(join(folder, 'none.yaml'))).toThrow('There is no flow file');
    expect(() => readFlow('security-audti')).toThrow('Did you mean "security-audit"?');
    expect(() => readFlow(folder)).toThrow('a folder');
    expect(() => readFlow(join(folder, 'wide.yaml'))).toThrow('Save it as UTF-8');
  });
});

describe('the catalogue', () => {
  const names = (flow, known = catalogue) =>
    catalogueProblems(defineFlow(flow), known).map((problem) => `${problem.severity}: ${problem.message}`);

  test("a flow's own personas and a library user's tools count", () => {
    const flow = {
      personas: { poet: { system_prompt: 'Rhyme.' } },
      tasks: [task('a', { specialist: 'poet', tools: ['rhyme'] })],
    };
    expect(names(flow, { personas: [], tools: ['rhyme'] })).toEqual([]);
    expect(names(flow)).toEqual([expect.stringContaining('error: There is no tool "rhyme"')]);
  });

  test('a tool that an MCP server may supply is not judged, but a near miss gets a warning', () => {
    const known = { personas: ['analyst'], mcp_servers: ['web'] };
    expect(
      names({ tasks: [task('a', { tools: ['search', 'web.fetch', 'file_red'], mcp_servers: 'wbe' })] }, known),
    ).toEqual([
      'warning: "file_red" is not built in. Did you mean "file_read"?',
      'error: There is no MCP server "wbe". Did you mean "web"?',
    ]);
  });

  test('a tool without its operation gets a warning', () => {
    expect(names({ tasks: [task('a', { tools: ['file_write'] })] })).toEqual([
      expect.stringMatching(/^warning: file_write needs the operation "write"/),
    ]);
  });
});

describe('limits', () => {
  const chain = (length, more) =>
    Array.from({ length }, (_, index) => task(`t${index}`, { depends_on: index ? [`t${index - 1}`] : [], ...more }));

  test('a chain of 20,000 tasks loads, with a back-edge from each to the first', () => {
    expect(defineFlow({ tasks: chain(20_000, { back_edges: [{ target: 't0' }] }).reverse() }).tasks).toHaveLength(
      20_000,
    );
  });

  test('a long cycle is shown in short', () => {
    const tasks = chain(20_000);
    tasks[0].depends_on = ['t19999'];
    expect(() => defineFlow({ tasks })).toThrow(/t0 -> t19999 .* \(19990 more\) .* t1 -> t0/);
  });

  test('a file that is wrong throughout lists 200 errors and counts the rest', () => {
    const { problems } = checkFlow(JSON.stringify({ tasks: chain(500, { colour: 'red' }) }));
    expect(problems).toHaveLength(201);
    expect(problems.at(-1).message).toBe('300 more errors are not shown.');
  });

  test('past a limit, a flow is refused with the limit', () => {
    const aliases = Array.from({ length: 40 }, (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`);
    expect(problemsOf(['a0: &a0 [x]', ...aliases].join('\n'))).toContain('more than 2000000 values');
    expect(problemsOf(`a: ${'['.repeat(1e6)}`)).toContain('nested more than 64 deep');
    expect(problemsOf('a: &a [*a]')).toContain('nested more than 64 deep');
    expect(problemsOf('#'.repeat(10_000_001))).toContain('limit of 10 MB');
    expect(() => defineFlow({ tasks: chain(50_001) })).toThrow('at most 50000 tasks');
    const multiplied = { parameters: { p: {} }, tasks: [task('a', { mandate: '{{p}}'.repeat(1000) })] };
    expect(problemsOf(multiplied, { p: 'x'.repeat(1e6) })).toContain('more than 100 million characters');
  });
});
