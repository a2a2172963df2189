import { Mastra } from '@mastra/core/mastra';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { LibSQLStore } from '@mastra/libsql';
import { z } from 'zod';
import { mandateOf, PLAN, range } from '../prompts.mjs';
import { SLOTS } from '../works.mjs';
import { limited, mandatesIn, modelClient, synthesisOf } from './by-hand.mjs';

const schemas = { inputSchema: z.any(), outputSchema: z.any() };
const stepOf = (id, work) => createStep({ id, ...schemas, execute: (context) => work(context.inputData, context) });

export async function open(settings) {
  const storage = new LibSQLStore({ id: 'bench', url: `file:${settings.database}` });
  const mastra = new Mastra({ storage, logger: false });
  await mastra.getStorage().init();
  const ask = await modelClient(settings);

  let runs = 0;
  async function run(build, inputData = {}) {
    const options = { storageVersion: 2, validateInputs: false };
    const workflow = build(createWorkflow({ id: `bench-${runs++}`, ...schemas, options })).commit();
    mastra.addWorkflow(workflow);
    const { status, result, error } = await (await workflow.createRun()).start({ inputData });
    if (status !== 'success') throw new Error(`Mastra's run is ${status}: ${error?.message}`);
    return result;
  }

  return {
    async chain(size, agent) {
      const step = stepOf('step', async ({ index, output }) => ({
        index: index + 1,
        output: await agent(index, output),
      }));
      const done = async ({ inputData }) => inputData.index === size;
      return (await run((flow) => flow.dountil(step, done), { index: 0, output: '' })).output;
    },
    fanOut: (size, agent) => run((flow) => flow.foreach(stepOf('step', agent), { concurrency: size }), range(size)),
    // Mastra has no edges between single steps, so a DAG runs level by level.
    dag(tasks, agent, concurrency) {
      const work = limited(concurrency, agent);
      const depths = [];
      const levels = [];
      for (const [index, { needs }] of tasks.entries()) {
        depths[index] = Math.max(-1, ...needs.map((need) => depths[need])) + 1;
        levels[depths[index]] ??= [];
        levels[depths[index]].push(
          stepOf(`t${index}`, async (_, { getStepResultAsync }) => {
            const inputs = await Promise.all(needs.map((need) => getStepResultAsync(`t${need}`)));
            return work(index, inputs.join('\n'));
          }),
        );
      }
      return run((flow) => levels.reduce((chain, steps) => chain.parallel(steps), flow));
    },
    swarm: () =>
      run((flow) =>
        flow
          .then(stepOf('plan', async () => mandatesIn(await ask(PLAN))))
          .foreach(stepOf('work', ask), { concurrency: SLOTS })
          .then(stepOf('synthesize', (outputs) => ask(synthesisOf(outputs)))),
      ),
    oneCall: () => run((flow) => flow.then(stepOf('ask', () => ask(mandateOf(0))))),
    close: () => storage.close(),
  };
}
