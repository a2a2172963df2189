import { WeirError } from '../base/errors.ts';
import type { Environment } from './folders.ts';

const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;

/**
 * Replaces `${VAR}` and `${VAR:-fallback}`; `$${VAR}` stands for the text `${VAR}`. A variable that is unset or empty
 * and has no fallback is a `setup` error, which names `user` as what needs it.
 */
export function expandVariables(text: string, env: Environment = process.env, user = 'this run'): string {
  return text.replace(VARIABLE, (written, escaped: string, name: string, fallback: string | undefined) => {
    if (escaped) return written.slice(1);
    const value = (Object.hasOwn(env, name) && env[name]) || fallback;
    if (value !== undefined) return value;
    throw new WeirError(
      'setup',
      `The environment variable ${name} is not set, and ${user} needs it. Set it and try again.`,
    );
  });
}
