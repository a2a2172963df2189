import { coverageJob } from './coverage.ts';
import { hopJob } from './hop.ts';
import { evaluateJob, mapJob, reduceJob } from './iterative.ts';
import { scanReportJob } from './iterative-report.ts';
import { scoutJob } from './iterative-scout.ts';
import type { JobFunction } from './job.ts';
import { gatherJob, taskJob } from './task.ts';

/** The jobs that the flow machines ask for, by kind. */
export const FLOW_JOBS: Record<string, JobFunction> = {
  task: taskJob,
  gather: gatherJob,
  coverage: coverageJob,
  hop: hopJob,
  scout: scoutJob,
  map: mapJob,
  evaluate: evaluateJob,
  reduce: reduceJob,
  scan_report: scanReportJob,
};
