import type { Kinds } from '../runtime/host.ts';
import { auditJob, planJob, surveyJob } from './audit.ts';
import { fixJob } from './fix.ts';
import { improveMachine } from './machine.ts';
import { reportJob } from './report.ts';
import { prepareJob } from './suite.ts';

export const IMPROVE_KINDS: Kinds = {
  machines: { improve: improveMachine },
  jobs: {
    prepare: prepareJob,
    survey: surveyJob,
    audit: auditJob,
    plan: planJob,
    fix: fixJob,
    improve_report: reportJob,
  },
};
