import type { ScanReport } from '../agent/iterative-report.ts';
import { WeirError } from '../base/errors.ts';
import { defineFlow } from '../flow/load.ts';
import type { IterativeFile } from '../flow/schema.ts';
import type { FlowDefinition } from '../flow/types.ts';
import { Executor, type RunOptions } from './executor.ts';
import type { RunResult } from './result.ts';
import { type RunStream, streamOf } from './run-stream.ts';

/** The fields of an iterative flow file. */
export type IterativeConfig = Partial<IterativeFile>;

/** `data` is absent if the run stopped before its report. */
export interface IterativeResult extends RunResult {
  data?: ScanReport;
}

/** Scans a workspace in rounds. A run that fails or waits resolves with that status; only misuse rejects. */
export class IterativeExecutor extends Executor {
  async run(scan: FlowDefinition | IterativeConfig, options?: RunOptions): Promise<IterativeResult> {
    const flow = 'values' in scan ? scan : defineFlow({ kind: 'iterative', name: 'scan', ...scan });
    if (flow.kind !== 'iterative') {
      throw new WeirError('input', `"${flow.name}" is a ${flow.kind} flow. Run it with DagExecutor.`);
    }
    return (await this.runFlow(flow, options)) as IterativeResult;
  }

  stream(scan: FlowDefinition | IterativeConfig, options: RunOptions = {}): RunStream<IterativeResult> {
    return streamOf(options, (watched) => this.run(scan, watched));
  }
}
