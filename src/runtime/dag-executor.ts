import { WeirError } from '../base/errors.ts';
import { defineFlow, type FlowFile } from '../flow/load.ts';
import type { FlowDefinition, Task } from '../flow/types.ts';
import { Executor, type RunOptions } from './executor.ts';
import type { RunResult } from './result.ts';
import { type RunStream, streamOf } from './run-stream.ts';

/** A task as it is written in a flow file. */
export type TaskDefinition = Extract<FlowFile, { tasks: unknown }>['tasks'][number] | Task;

/** Runs a loaded flow, or a list of tasks. A run that fails or waits resolves with that status; only misuse rejects. */
export class DagExecutor extends Executor {
  async run(flow: FlowDefinition | TaskDefinition[], options?: RunOptions): Promise<RunResult> {
    if (Array.isArray(flow)) return this.runFlow(defineFlow({ kind: 'dag', name: 'tasks', tasks: flow }), options);
    if (!flow?.values)
      throw new WeirError('input', 'run takes a list of tasks, or a flow from loadFlow or defineFlow.');
    return this.runFlow(flow, options);
  }

  stream(flow: FlowDefinition | TaskDefinition[], options: RunOptions = {}): RunStream<RunResult> {
    return streamOf(options, (watched) => this.run(flow, watched));
  }
}
