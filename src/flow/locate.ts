import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { packagePath } from '../base/package.ts';
import { quote, type Report } from '../config/problems.ts';

export function shippedNames(): string[] {
  return readdirSync(packagePath('flows'))
    .map((file) => basename(file, '.yaml'))
    .sort();
}

export const shippedFile = (name: string) => packagePath('flows', `${name}.yaml`);

/**
 * The file that a path or a shipped name stands for. A shipped name always means the shipped flow, so that a project
 * under examination cannot put a file of its own in its place.
 */
export function locateFlow(reference: string, folder = '.'): string | undefined {
  if (/^[\w-]+$/.test(reference) && shippedNames().includes(reference)) return shippedFile(reference);
  const file = isAbsolute(reference) ? reference : join(folder, reference);
  try {
    statSync(file);
    return file;
  } catch {
    return undefined;
  }
}

export function noSuchFlow(reference: string, report: Report): string {
  const folder = dirname(report.file ?? '.');
  const stem = reference.replace(/\.(ya?ml|json|toml)$/i, '');
  const spellings = ['yaml', 'yml', 'json', 'toml'].map((ending) => `${stem}.${ending}`);
  const meant = [...spellings, ...shippedNames().filter((name) => name === stem)].find((name) =>
    locateFlow(name, folder),
  );
  const guess = meant && ` Did you mean ${quote(meant)}?`;
  if (/[./\\]/.test(reference)) return `There is no flow file ${quote(reference)}.${guess ?? ''}`;
  const advice = guess ?? ` ${report.suggest(reference, shippedNames())}`;
  return `There is no file or shipped flow named ${quote(reference)}.${advice}`;
}
