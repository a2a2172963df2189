import type { JobContext } from './job.ts';
import type { Section } from './thread.ts';

const RETRIES = { empty: 2, validation: 3, verification: 3, turns: 1, error: 2 };
const SAME_FAILURES = 3;

/** An attempt failed in a way that another may mend. */
export class AttemptFailure extends Error {
  override name = 'AttemptFailure';

  /**
   * @param details.output What the attempt produced, to show to the next.
   * @param details.cutOff The start of a reply that reached the token limit.
   * @param details.signature What must match for two failures to be the same, when that is less than the message.
   */
  constructor(
    readonly type: keyof typeof RETRIES,
    message: string,
    readonly details: { output?: string; signature?: string; cutOff?: string } = {},
  ) {
    super(message);
  }
}

/** The attempts are over. `circular`: retries remained, but the last ones all failed the same way. */
export class GaveUp extends Error {
  override name = 'GaveUp';

  constructor(
    readonly failure: AttemptFailure,
    readonly circular: boolean,
  ) {
    super(
      circular
        ? `Circular fix: ${SAME_FAILURES} attempts in a row failed the same way. ${failure.message}`
        : failure.message,
    );
  }
}

export interface Attempt {
  /** Begins the key of each of its steps. */
  key: string;
  /** What went wrong last time, to put at the end of the prompt. */
  correction: Section[];
}

/** Runs `attempt` under the recovery table, until it returns or this throws `GaveUp`. `failed` hears of each failure. */
export async function withRetries<T>(
  job: JobContext,
  key: string,
  attempt: (attempt: Attempt) => Promise<T>,
  failed?: (failure: AttemptFailure) => Promise<void>,
): Promise<T> {
  const failures: AttemptFailure[] = [];
  for (let number = 1; ; number++) {
    try {
      if (!key) job.partial.attempts = number;
      return await attempt({ key: `${key}a${number}`, correction: correctionFor(failures.at(-1)) });
    } catch (error) {
      if (!(error instanceof AttemptFailure)) throw error;
      await failed?.(error);
      failures.push(error);
      const event = { task: job.task, attempt: number, failure: error.type, error: error.message };
      job.once(`${key}a${number}.failed`, { type: 'attempt_failed', ...event });
      if (failures.filter(({ type }) => type === error.type).length > RETRIES[error.type])
        throw new GaveUp(error, false);
      const recent = failures
        .slice(-SAME_FAILURES)
        .map(({ type, message, details }) => type + (details.signature ?? message));
      if (recent.length === SAME_FAILURES && new Set(recent).size === 1) throw new GaveUp(error, true);
    }
  }
}

/** A longer answer is not shown again: it would crowd out the work on a small model. */
const LONGEST_QUOTED_ANSWER = 4000;

function correctionFor(failure: AttemptFailure | undefined): Section[] {
  if (!failure) return [];
  const { output } = failure.details;
  const shown =
    output && output.length <= LONGEST_QUOTED_ANSWER ? [{ title: 'Your previous answer', text: output }] : [];
  return [
    ...shown,
    { title: 'Your previous attempt failed', text: `${failure.message}\nPut that right and answer again in full.` },
  ];
}
