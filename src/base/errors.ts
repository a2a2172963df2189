/**
 * Who must act, which also decides the command's exit status.
 * - `input`: a mistake in a file, flag or argument; nothing ran.
 * - `setup`: a key, model or server is missing or wrong; a run stops and can be resumed.
 * - `storage`: the journal cannot be opened or written.
 * - `conflict`: another process owns the run, or the run is in the wrong state for the request.
 */
export type ErrorCode = 'input' | 'setup' | 'storage' | 'conflict';

/** An error that a person can act on. Its message names the cause and the next step; it is shown without a stack. */
export class WeirError extends Error {
  override name = 'WeirError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
