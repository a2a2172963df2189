import { coverageJob } from './coverage.ts';
import { hopJob } from './hop.ts';
import type { JobFunction } from './job.ts';
import { gatherJob, taskJob } from './task.ts';

/** The jobs that the flow machines ask for, by kind. */
export const FLOW_JOBS: Record<string, JobFunction> = {
  task: taskJob,
  gather: gatherJob,
  coverage: coverageJob,
  hop: hopJob,
};
