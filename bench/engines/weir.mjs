// Weir as it is built, with its default durability. Every task is a whole agent: persona, prompt, gate and journal.
import { pathToFileURL } from 'node:url';
import { mandateOf, PLAN, partIn, range, SYNTHESIZE, SYSTEM } from '../prompts.mjs';
import { SLOTS } from '../works.mjs';

const taskOf = (index, needs = []) => ({
  id: `t${index}`,
  specialist: 'worker',
  mandate: mandateOf(index),
  depends_on: needs.map((need) => `t${need}`),
});

export async function open({ weir, database, url }) {
  const { DagCheckpoint, DagExecutor, defineFlow } = await import(pathToFileURL(`${weir}/dist/index.js`));
  const checkpoint = DagCheckpoint.open(database);

  async function run(tasks, options) {
    const personas = { worker: { system_prompt: SYSTEM, tools: [] } };
    const flow = defineFlow({ kind: 'dag', name: 'bench', personas, tasks });
    const result = await new DagExecutor({ checkpoint, ...options }).run(flow);
    if (result.status !== 'completed') throw new Error(result.error);
    return result;
  }
  const inProcess = (agent, concurrency) => ({
    model: {
      name: 'bench',
      concurrency,
      async generate({ messages }) {
        const prompt = messages.at(-1).text;
        return { text: await agent(partIn(prompt), prompt), toolCalls: [], usage: { input: 50, output: 500 } };
      },
    },
  });
  const overHttp = { baseUrl: url, model: 'bench', concurrency: SLOTS };

  return {
    async chain(size, agent) {
      const tasks = range(size).map((index) => taskOf(index, index > 0 ? [index - 1] : []));
      return (await run(tasks, inProcess(agent))).output;
    },
    async fanOut(size, agent) {
      const tasks = range(size).map((index) => taskOf(index));
      const result = await run(tasks, inProcess(agent));
      return tasks.map(({ id }) => result.tasks[id].output);
    },
    dag(graph, agent, concurrency) {
      const tasks = graph.map(({ needs }, index) => taskOf(index, needs));
      return run(tasks, inProcess(agent, concurrency));
    },
    async swarm() {
      const tasks = [
        { id: 'plan', specialist: 'worker', mandate: PLAN, generates_tasks: true },
        { id: 'report', specialist: 'worker', mandate: SYNTHESIZE, depends_on: ['plan'] },
      ];
      return (await run(tasks, overHttp)).output;
    },
    oneCall: async () => (await run([taskOf(0)], overHttp)).output,
    close: () => checkpoint.close(),
  };
}
