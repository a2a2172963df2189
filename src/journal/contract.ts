/** What every journal says and decides alike. */
import { WeirError } from '../base/errors.ts';
import type { Step } from './types.ts';

export const noSuchRun = (id: string): WeirError =>
  new WeirError('input', `There is no run "${id}". "weir runs list" shows the stored runs.`);

/** For a `catch`: an unknown run gives nothing, and any other error stands. */
export function unlessUnknownRun(error: unknown): undefined {
  if (!(error instanceof WeirError && error.code === 'input')) throw error;
}

export const alreadyExists = (id: string): WeirError =>
  new WeirError('conflict', `A run "${id}" exists already. Go on with "weir runs resume ${id}", or choose another id.`);

export const alreadyOwned = (id: string): WeirError =>
  new WeirError('conflict', `The run "${id}" is already running in another process. Wait for it, or cancel it.`);

/** A job's key is its task's id, with `#` and a count after each level. */
export const taskOfJob = (job: string): string => job.replace(/#\d+/g, '');

export const isStepOf = (step: Step, task: string): boolean => taskOfJob(step.job) === task;
