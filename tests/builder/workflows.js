// Small builders for version 1 workflows.
import fc from 'fast-check';

export const node = (id, type, config, more) => ({ id, type, label: id, position: { x: 0, y: 0 }, config, ...more });
export const llm = (id, prompt_template, more) => node(id, 'llm', { prompt_template, ...more });
export const respond = (id, template) => node(id, 'flat_response', { template });
export const save = (id, variable_name, source) => node(id, 'variable_assignment', { variable_name, source });
export const transform = (id, ...transformations) => node(id, 'variable_transform', { transformations });
export const test = (id, variable, operator, value) =>
  node(id, 'if_else', { conditions: [{ variable, operator, value }] });

/** Each edge is written `source>target` or `source:handle>target`. */
export function workflow(nodes, ...edges) {
  return {
    nodes,
    edges: edges.map((text) => {
      const [, source, sourceHandle = 'out', target] = /^([^:>]+)(?::([^>]+))?>(.+)$/.exec(text);
      return { id: `edge ${text}`, source, target, sourceHandle, targetHandle: 'in' };
    }),
  };
}

/** A branch whose arms each save `verdict`, and then join. */
export const rejoining = () =>
  workflow(
    [
      test('gate', 'input.message', 'contains', 'urgent'),
      llm('fast', 'Hurry: {{input.message}}'),
      save('keep_fast', 'verdict', 'fast.response'),
      save('keep_slow', 'verdict', 'It can wait.'),
      respond('answer', 'Verdict: {{verdict}}'),
    ],
    'gate:if>fast',
    'fast>keep_fast',
    'gate:else>keep_slow',
    'keep_fast>answer',
    'keep_slow>answer',
  );

export const looping = () =>
  workflow(
    [
      node('each', 'loop', { items: 'input.message' }),
      llm('work', 'Item {{loop.item}}'),
      respond('done', '{{loop.results}}'),
    ],
    'each:iteration>work',
    'each:complete>done',
  );

const name = fc.oneof(
  fc.constantFrom(
    'input',
    'loop',
    'item',
    'category',
    'constructor',
    '__proto__',
    'read_file',
    'a',
    'a result',
    '名前',
    '1',
  ),
  fc.stringMatching(/^[a-zA-Z][a-zA-Z .-]{0,12}$/),
);
const sentence = fc.constantFrom('Summarise it.', 'Reply to {{input}}.', 'Is it $& "fine"?');
const some = (step) => fc.array(step, { minLength: 1, maxLength: 3 });
const simple = fc.oneof(
  fc.record({ do: fc.constant('ask'), name, prompt: sentence }),
  fc.record({ do: fc.constant('extract'), name, fields: some(name) }),
  fc.record({ do: fc.constant('say'), name, text: fc.constant('Done.') }),
);
const routes = fc.uniqueArray(fc.record({ category: name, steps: some(simple) }), {
  minLength: 2,
  maxLength: 3,
  selector: ({ category }) => category,
});
const branching = fc.oneof(
  simple,
  fc.record({ do: fc.constant('route'), name, routes }),
  fc.record({
    do: fc.constant('check'),
    name,
    question: fc.constant('Is it late?'),
    yes: some(simple),
    no: some(simple),
  }),
);
const loop = fc.record({
  do: fc.constant('for_each'),
  name,
  item: fc.constant('line'),
  steps: some(branching),
});

export const outlines = fc.record({
  title: name,
  input: fc.constantFrom('text', 'file'),
  steps: some(fc.oneof(branching, loop)),
});
