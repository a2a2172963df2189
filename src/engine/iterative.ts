import type { IterativeFlow } from '../flow/types.ts';
import type { Command, Machine } from './machine.ts';
import { type Done, type Order, run, runAll, type Script, scriptMachine } from './script.ts';

export type IterativeShape = Pick<IterativeFlow, 'max_rounds' | 'min_delta' | 'max_items_per_round' | 'scout_mode'>;

/** The records of one scout and of the items that it picked. */
export interface RoundRefs {
  scout: string;
  maps: string[];
}

/** The input of the `scout`, `evaluate` and `reduce` jobs. */
export interface RoundsInput {
  rounds: RoundRefs[];
}

export interface ScoutFacts {
  /** The numbers of the items to map. The scout's record says what each stands for. */
  items: number[];
  /** No file is left for a later round. */
  last: boolean;
}

export interface MapInput {
  scout: string;
  /** The item's place in the scout's record. */
  index: number;
}

export interface EvaluateFacts {
  /** How many findings of the latest round were new. */
  fresh: number;
}

export type StopReason = 'no_files_left' | 'min_delta' | 'scout_done' | 'max_rounds' | 'failure';

export interface ReportInput extends RoundsInput {
  stopped: StopReason;
  reduce: string;
}

const USUAL_ROUNDS = 5;

interface Round {
  scout: Done<ScoutFacts>;
  maps: { order: Order; done?: Done }[];
}

/**
 * A scan with failed items still gives its report, and then fails. Each retry is a new pass over the same rounds, which
 * does only what is missing from them.
 */
export function iterativeMachine(shape: IterativeShape): Machine {
  const rounds: Round[] = [];
  const jobCounts = new Map<string, number>();
  const passKeys = new Map<string, string>();
  let pass = scriptMachine(scan(shape, rounds));

  function keyedAcrossPasses(command: Command): Command {
    if (command.type !== 'run') return command;
    const count = (jobCounts.get(command.job.task) ?? 0) + 1;
    jobCounts.set(command.job.task, count);
    const key = `${command.job.task}#${count}`;
    passKeys.set(key, command.job.key);
    return { type: 'run', job: { ...command.job, key } };
  }

  return (signal) => {
    if (signal.type === 'retry') pass = scriptMachine(scan(shape, rounds));
    const job = signal.type === 'settled' ? passKeys.get(signal.job) : undefined;
    return pass(signal.type === 'settled' ? { ...signal, job: job ?? '' } : { type: 'start' }).map(keyedAcrossPasses);
  };
}

const failed = ({ done }: Round['maps'][number]): boolean => done?.status !== 'completed';

const refsOf = (rounds: Round[]): RoundRefs[] =>
  rounds.map(({ scout, maps }) => ({ scout: scout.ref, maps: maps.map(({ done }) => (done as Done).ref) }));

/** The tasks of the latest round that has any. */
const latestTasks = (rounds: Round[]): string[] =>
  rounds.findLast(({ maps }) => maps.length > 0)?.maps.map(({ order }) => order.task) ?? [];

function* scan(shape: IterativeShape, rounds: Round[]): Script {
  yield* mapItems(rounds.flatMap(({ maps }) => maps).filter(failed));
  const { stopped, culprit } = yield* runRounds(shape, rounds);
  const unfinished = rounds.flatMap(({ maps }) => maps).find(failed)?.order.task ?? culprit;
  const failure = (task: string) => ({ status: 'failed' as const, reason: `the task "${task}" did not complete` });
  if (rounds.length === 0) return failure(unfinished as string);

  const input: RoundsInput = { rounds: refsOf(rounds) };
  const reduce = yield* run({ task: 'reduce', kind: 'reduce', input, dependsOn: latestTasks(rounds), mayFail: true });
  const report = yield* run({
    task: 'report',
    kind: 'scan_report',
    input: { ...input, stopped, reduce: reduce.ref } satisfies ReportInput,
    dependsOn: ['reduce'],
    mayFail: true,
  });
  if (report.status !== 'completed') return failure('report');
  const cause = unfinished ?? (reduce.status === 'completed' ? undefined : 'reduce');
  return { status: 'completed', ref: report.ref, ...(cause && failure(cause)) };
}

/** An exhaustive scout picks the files of all rounds at once, since no round of such a scan depends on another. */
function* runRounds(shape: IterativeShape, rounds: Round[]): Script<{ stopped: StopReason; culprit?: string }> {
  const exhaustive = shape.scout_mode === 'exhaustive';
  for (let number = Math.max(rounds.length, 1); ; number++) {
    if (number > rounds.length) {
      const task = exhaustive ? 'scout' : `scout[${number}]`;
      const scout = yield* run<ScoutFacts>({
        task,
        kind: 'scout',
        input: { rounds: refsOf(rounds) } satisfies RoundsInput,
        dependsOn: number > 1 ? [`evaluate[${number - 1}]`] : [],
        mayFail: true,
      });
      if (scout.status !== 'completed') return { stopped: 'failure', culprit: task };
      const maps = (scout.facts as ScoutFacts).items.map((item, index) => {
        const input: MapInput = { scout: scout.ref, index };
        return { order: { task: `map[${item}]`, kind: 'map', input, dependsOn: [task], mayFail: true } };
      });
      rounds.push({ scout, maps });
      yield* mapItems(maps);
    }
    const { scout, maps } = rounds.at(-1) as Round;
    if (scout.facts?.last) return { stopped: 'no_files_left' };
    if (exhaustive) return { stopped: 'max_rounds' };
    if (maps.length === 0) return { stopped: 'scout_done' };

    const task = `evaluate[${number}]`;
    const input: RoundsInput = { rounds: refsOf(rounds) };
    const { facts } = yield* run<EvaluateFacts>({
      task,
      kind: 'evaluate',
      input,
      dependsOn: latestTasks(rounds),
      mayFail: true,
    });
    if (!facts) return { stopped: 'failure', culprit: task };
    // A round that found little because its items failed has not shown that there is little to find.
    if (facts.fresh < shape.min_delta) return { stopped: maps.some(failed) ? 'failure' : 'min_delta' };
    if (number >= (shape.max_rounds ?? USUAL_ROUNDS)) return { stopped: 'max_rounds' };
  }
}

function* mapItems(maps: Round['maps']): Script<void> {
  const outcomes = yield* runAll(maps.map(({ order }) => order));
  for (const [index, map] of maps.entries()) map.done = outcomes[index];
}
