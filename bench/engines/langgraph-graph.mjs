import { Annotation, DeltaChannel, END, Send, START, StateGraph } from '@langchain/langgraph';
import { mandateOf, PLAN, range } from '../prompts.mjs';
import { limited, mandatesIn, modelClient, synthesisOf } from './by-hand.mjs';
import { openSaver } from './langgraph-saver.mjs';

/** A delta channel keeps a growing value out of each checkpoint. */
const gathered = () => new DeltaChannel((all, writes) => all.concat(writes), { snapshotFrequency: 1e6 });
const graphOf = (channels) => new StateGraph(Annotation.Root(channels));

export async function open(settings) {
  const { checkpointer, config, close } = openSaver(settings.database);
  const ask = await modelClient(settings);
  const run = (graph, input = {}) => graph.compile({ checkpointer }).invoke(input, config());

  return {
    // One node in a loop is many times faster than a node for each task.
    async chain(size, agent) {
      const graph = graphOf({ index: Annotation(), output: Annotation() })
        .addNode('step', async ({ index, output }) => ({ index: index + 1, output: await agent(index, output) }))
        .addEdge(START, 'step')
        .addConditionalEdges('step', ({ index }) => (index < size ? 'step' : END));
      return (await run(graph, { index: 0, output: '' })).output;
    },
    async fanOut(size, agent) {
      const graph = graphOf({ outputs: gathered() })
        .addNode('step', async ({ index }) => ({ outputs: await agent(index) }))
        .addConditionalEdges(START, () => range(size).map((index) => new Send('step', { index })));
      return (await run(graph)).outputs;
    },
    dag(tasks, agent, concurrency) {
      const step = limited(concurrency, agent);
      const graph = graphOf({ outputs: gathered() });
      for (const [index, { needs }] of tasks.entries()) {
        graph.addNode(`t${index}`, async ({ outputs }) => {
          const inputs = outputs.filter((output) => needs.includes(output.index)).map(({ text }) => text);
          return { outputs: { index, text: await step(index, inputs.join('\n')) } };
        });
        graph.addEdge(needs.length > 0 ? needs.map((need) => `t${need}`) : START, `t${index}`);
      }
      return run(graph);
    },
    async swarm() {
      const graph = graphOf({ mandates: Annotation(), outputs: gathered(), report: Annotation() })
        .addNode('plan', async () => ({ mandates: mandatesIn(await ask(PLAN)) }))
        .addNode('work', async ({ mandate }) => ({ outputs: await ask(mandate) }))
        .addNode('synthesize', async ({ outputs }) => ({ report: await ask(synthesisOf(outputs)) }))
        .addEdge(START, 'plan')
        .addConditionalEdges('plan', ({ mandates }) => mandates.map((mandate) => new Send('work', { mandate })))
        .addEdge('work', 'synthesize');
      return (await run(graph)).report;
    },
    async oneCall() {
      const graph = graphOf({ output: Annotation() })
        .addNode('ask', async () => ({ output: await ask(mandateOf(0)) }))
        .addEdge(START, 'ask');
      return (await run(graph)).output;
    },
    close,
  };
}
