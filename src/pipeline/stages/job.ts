import type { JobResult } from '../../agent/job.ts';
import { extract, merge, parse } from './evidence.ts';
import { navigate, normalize } from './intake.ts';
import { critique, draft, evaluate } from './refine.ts';
import type { StageJob } from './stage.ts';
import { envelope } from './wrap.ts';

const STAGES = { navigate, normalize, parse, extract, merge, draft, evaluate, critique, envelope };

export function pipelineStageJob(job: StageJob): Promise<JobResult> {
  return STAGES[job.input.stage](job);
}
