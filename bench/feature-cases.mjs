// Each case has two sizes. `prepare` writes its files and gives the ways to do it; each way gives what `check` is to see.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { mandateOf, partIn, range } from './prompts.mjs';

function writeFlow(folder, tasks) {
  const file = join(folder, 'flow.yaml');
  const block = (task) =>
    Object.entries(task)
      .map(([key, value]) => `${key}: ${value}`)
      .join('\n    ');
  writeFileSync(file, `kind: dag\nname: bench\ntasks:\n${tasks.map((task) => `  - ${block(task)}\n`).join('')}`);
  return file;
}

/** A tree in which each task has ten dependants. */
const tree = (size) =>
  range(size).map((index) => ({
    id: `t${index}`,
    specialist: 'analyst',
    mandate: mandateOf(index),
    depends_on: index > 0 ? `[t${Math.floor((index - 1) / 10)}]` : '[]',
  }));

const modelOf = (text) => ({
  name: 'bench',
  generate: async ({ messages }) => ({
    text: text(messages.at(-1).text),
    toolCalls: [],
    usage: { input: 1, output: 1 },
  }),
});

const completedWith = (calls) => (result) => {
  assert.equal(result.status, 'completed');
  assert.equal(result.usage.model_calls, calls);
};

const OUTAGE = /^.* failed .*$/gm;
const STAGE_REPLIES = {
  'task contract': () => ({ objective: 'Report the outages.', constraints: [], requirements: [], assumptions: [] }),
  'List every event': (text) => ({
    events: (text.match(OUTAGE) ?? []).filter((line) => line.startsWith('Pump')).map((quote) => ({ quote, what: '' })),
  }),
  'situation report': () => ({
    title: 'Outages',
    summary: 'Pumps failed.',
    assessment: 'Poor.',
    actions: ['Mend them.'],
  }),
  'You judge a': () => ({
    ...{ finding: 'Good.', correctness: 5, completeness: 5, efficiency: 5, reusability: 5 },
    estimated_human_edit_minutes: 1,
  }),
};

export const CASES = {
  check: {
    title: (size) => `Load and check ${size} tasks of YAML`,
    sizes: [1000, 10_000],
    prepare(size, { folder, weir, command, api }) {
      const file = writeFlow(folder, tree(size));
      return {
        command: () => command('flow', 'check', file),
        library: async () => assert.equal(weir.readFlow(file).flow.tasks.length, size),
        api: async () => assert.equal((await api(`flow?flow=${basename(file)}`)).name, 'bench'),
      };
    },
  },

  resume: {
    title: (size) => `Resume ${size} tasks, one of them left`,
    sizes: [1000, 10_000],
    async prepare(size, { folder, weir, options, passage, command, finish }) {
      const flow = weir.readFlow(writeFlow(folder, tree(size))).flow;
      const failsLast = modelOf((prompt) => (partIn(prompt) === size - 1 ? '' : passage(partIn(prompt))));
      let stopped;
      return {
        async before() {
          stopped = await new weir.DagExecutor({ ...options, model: failsLast }).run(flow);
          assert.equal(stopped.status, 'failed');
        },
        answer: () => ({ content: passage(size) }),
        command: () => command('runs', 'resume', stopped.run_id, ...options.flags),
        library: () => new weir.DagExecutor(options).resume(stopped.run_id),
        api: () => finish(`runs/${stopped.run_id}/resume`, {}),
        check: (result) => completedWith(stopped.usage.model_calls + 1)(result),
      };
    },
  },

  'tool-loop': {
    title: (size) => `A tool loop of ${size} turns`,
    sizes: [20, 200],
    prepare(size, { folder, weir, options, passage, command, finish }) {
      const workspace = join(folder, 'project');
      mkdirSync(workspace);
      for (const index of range(size)) writeFileSync(join(workspace, `${index}.txt`), passage(index));
      const flow = writeFlow(folder, [
        { id: 'read', specialist: 'analyst', mandate: 'Read.', max_iterations: size + 5 },
      ]);
      return {
        answer({ messages }) {
          const results = messages.filter(({ role }) => role === 'tool');
          const turn = results.length;
          if (turn > 0) assert(results.at(-1).content.length > 2000, 'The file was not read.');
          const read = { name: 'file_read', arguments: JSON.stringify({ path: `${turn}.txt` }) };
          return turn === size
            ? { content: 'Done.' }
            : { tool_calls: [{ index: 0, id: `call${turn}`, function: read }] };
        },
        command: () => command('flow', 'run', flow, '--workspace', workspace, ...options.flags),
        library: async () => new weir.DagExecutor(options).run(weir.readFlow(flow).flow, { workspace }),
        api: () => finish('runs', { flow: basename(flow), workspace }),
        check: completedWith(size + 1),
      };
    },
  },

  sitrep: {
    title: (size) => `A SITREP from ${size} MB`,
    sizes: [1, 10],
    prepare(size, { folder, weir, options, passage, command, finish }) {
      const file = join(folder, 'log.txt');
      const events = size * 100;
      const day = (index) => new Date(Date.UTC(2020, 0, 1 + index)).toISOString().slice(0, 10);
      const stretch = (index) => range(5).map((part) => passage(index * 5 + part));
      const text = range(events).flatMap((index) => [...stretch(index), `Pump ${index} failed on ${day(index)}.`]);
      writeFileSync(file, text.join('\n\n'));
      const request = 'Report the outages.';
      return {
        answer({ messages }) {
          const stage = Object.keys(STAGE_REPLIES).findLast((mark) => messages[0].content.includes(mark));
          return { content: JSON.stringify(STAGE_REPLIES[stage](messages.at(-1).content)) };
        },
        command: () => command('auto', request, '--skip-navigator', '--file', file, ...options.flags),
        async library() {
          const pipeline = new weir.WorkflowPipeline(options);
          return pipeline.run(request, { files: [file], skipNavigator: true }).finally(() => pipeline.close());
        },
        api: () => finish('requests', { request, files: [file], skipNavigator: true }),
        check: (result) => assert.equal(new Set(JSON.stringify(result).match(/Pump \d+ failed/g)).size, events),
      };
    },
  },

  workflow: {
    title: (size) => `Check and run a workflow of ${size} nodes`,
    sizes: [50, 500],
    prepare(size, { folder, weir, options, passage, command }) {
      const nodes = range(size).map((index) => {
        const input = index === 0 ? 'input.message' : `n${index - 1}.response`;
        const config = { prompt_template: `{{${input}}} ${mandateOf(index)}`, is_terminal: index === size - 1 };
        return { id: `n${index}`, type: 'llm', label: `n${index}`, position: { x: 0, y: index }, config };
      });
      const edges = nodes
        .slice(1)
        .map(({ id }, index) => ({ id, source: `n${index}`, target: id, sourceHandle: 'out', targetHandle: 'in' }));
      const file = join(folder, 'workflow.json');
      writeFileSync(file, JSON.stringify({ nodes, edges }));
      return {
        answer: ({ messages }) => ({ content: passage(partIn(messages.at(-1).content)) }),
        command: () => command('workflow', 'run', file, '--input', 'Begin.', ...options.flags),
        library: () => weir.runWorkflow({ nodes, edges }, { ...options, input: 'Begin.' }),
        check: completedWith(size),
      };
    },
  },

  list: {
    title: (size) => `List the latest 50 of ${size} runs`,
    sizes: [1000, 10_000],
    async prepare(size, { weir, options, passage, command, api }) {
      const open = () => weir.DagCheckpoint.open(join(options.home, 'weir.db'));
      const checkpoint = open();
      const executor = new weir.DagExecutor({ ...options, checkpoint, model: modelOf(() => passage(0)) });
      for (const _ of range(size))
        await executor.run([{ id: 'one', specialist: 'analyst', mandate: 'Do.', tools: [] }]);
      await checkpoint.close();
      return {
        command: () => command('runs', 'list', '--limit', '50'),
        library() {
          const stored = open();
          return stored.list({ limit: 50 }).finally(() => stored.close());
        },
        api: () => api('runs'),
        check: (listed) => assert.equal(listed.length, 50),
      };
    },
  },
};
