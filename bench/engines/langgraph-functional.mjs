import { entrypoint, task } from '@langchain/langgraph';
import { mandateOf, PLAN, range } from '../prompts.mjs';
import { limited, mandatesIn, modelClient, synthesisOf, wire } from './by-hand.mjs';
import { openSaver } from './langgraph-saver.mjs';

export async function open(settings) {
  const { checkpointer, config, close } = openSaver(settings.database);
  const ask = task('ask', await modelClient(settings));
  // Without `final`, the result would be stored once more, for the thread's next run.
  const run = (work) =>
    entrypoint({ name: 'bench', checkpointer }, async () =>
      entrypoint.final({ value: await work(), save: null }),
    ).invoke({}, config());

  return {
    chain(size, agent) {
      const step = task('step', agent);
      return run(async () => {
        let output = '';
        for (let index = 0; index < size; index++) output = await step(index, output);
        return output;
      });
    },
    fanOut(size, agent) {
      const step = task('step', agent);
      return run(() => Promise.all(range(size).map((index) => step(index))));
    },
    dag(tasks, agent, concurrency) {
      const step = task('step', limited(concurrency, agent));
      return run(() => wire(tasks, step));
    },
    swarm: () =>
      run(async () => {
        const outputs = await Promise.all(mandatesIn(await ask(PLAN)).map((mandate) => ask(mandate)));
        return ask(synthesisOf(outputs));
      }),
    oneCall: () => run(() => ask(mandateOf(0))),
    close,
  };
}
