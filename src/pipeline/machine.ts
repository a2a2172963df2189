import type { Machine } from '../engine/machine.ts';
import { type Order, run, runAll, type Script, scriptMachine } from '../engine/script.ts';
import type { Mode } from './envelope.ts';

export interface PipelineShape {
  mode: Mode;
  navigate: boolean;
  /** How many versions may be evaluated. */
  iterations: number;
}

/** The records that a stage reads, by the stage that wrote them. */
export interface StageInput {
  stage: 'navigate' | 'normalize' | 'parse' | 'extract' | 'merge' | 'draft' | 'evaluate' | 'critique' | 'envelope';
  normalize?: string;
  parse?: string;
  section?: number;
  extracts?: string[];
  merge?: string;
  draft?: string;
  evaluate?: string;
  critique?: string;
}

const order = (task: string, dependsOn: string[], input: StageInput): Order => ({
  task,
  kind: 'pipeline_stage',
  dependsOn,
  input,
});

export const pipelineMachine = (shape: PipelineShape): Machine => scriptMachine(pipeline(shape));

function* pipeline(shape: PipelineShape): Script {
  const last = yield* shape.mode === 'synthesize' ? synthesize(shape) : generate(shape);
  const { ref } = yield* run(order('envelope', [last], { stage: 'envelope' }));
  return { status: 'completed', ref };
}

/** Here the navigator only advises, so it runs beside the other opening stages. */
function* synthesize(shape: PipelineShape): Script<string> {
  const opening = ['parse' as const, 'normalize' as const, ...(shape.navigate ? ['navigate' as const] : [])];
  const [parsed, normalized] = yield* runAll<{ sections: number }>(opening.map((stage) => order(stage, [], { stage })));
  const tasks = Array.from({ length: parsed?.facts?.sections ?? 0 }, (_, section) => `extract[${section}]`);
  const extracted = yield* runAll(
    tasks.map((task, section) => order(task, ['parse'], { stage: 'extract', parse: parsed?.ref, section })),
  );
  const extracts = extracted.map(({ ref }) => ref);
  const merged = yield* run(order('merge', tasks.length > 0 ? tasks : ['parse'], { stage: 'merge', extracts }));
  return yield* refine(shape, 'synthesize', ['normalize', 'merge'], { normalize: normalized?.ref, merge: merged.ref });
}

function* generate(shape: PipelineShape): Script<string> {
  if (shape.navigate) {
    const { facts } = yield* run<{ proceeds: boolean }>(order('navigate', [], { stage: 'navigate' }));
    if (!facts?.proceeds) return 'navigate';
  }
  const { ref } = yield* run(order('normalize', shape.navigate ? ['navigate'] : [], { stage: 'normalize' }));
  return yield* refine(shape, 'generate', ['normalize'], { normalize: ref });
}

/** The critique loop. Every version is evaluated, and the last is not critiqued. */
function* refine(
  { iterations }: PipelineShape,
  task: string,
  after: string[],
  refs: Partial<StageInput>,
): Script<string> {
  for (let iteration = 1; ; iteration++) {
    refs.draft = (yield* run(order(task, after, { ...refs, stage: 'draft' }))).ref;
    const { ref, facts } = yield* run<{ final: boolean }>(order('evaluate', [task], { ...refs, stage: 'evaluate' }));
    if (facts?.final || iteration >= iterations) return 'evaluate';
    refs.critique = (yield* run(order('critique', ['evaluate'], { ...refs, evaluate: ref, stage: 'critique' }))).ref;
    yield { type: 'loop_fired', from: 'critique', to: task, iteration };
  }
}
