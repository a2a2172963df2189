import type { RunStatus } from '../journal/events.ts';

export const EXIT = { done: 0, failed: 1, badInput: 2, waiting: 3, interrupted: 130 } as const;

export const EXIT_FOR_RUN: Record<RunStatus, number> = {
  completed: EXIT.done,
  failed: EXIT.failed,
  cancelled: EXIT.failed,
  waiting: EXIT.waiting,
  running: EXIT.waiting,
  interrupted: EXIT.interrupted,
};
