import type { Kinds } from '../runtime/host.ts';
import { pipelineMachine } from './machine.ts';
import { pipelineStageJob } from './stages/job.ts';

export const PIPELINE_KINDS: Kinds = {
  machines: { pipeline: pipelineMachine },
  jobs: { pipeline_stage: pipelineStageJob },
};
