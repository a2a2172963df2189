import { resolve } from 'node:path';
import { isRecord } from '../base/json.ts';
import { type Problem, ProblemsError, Report } from '../config/problems.ts';
import { readText } from '../config/source.ts';
import type { Catalogue } from './catalogue.ts';
import { splitLoaded } from './loaded-tasks.ts';
import { type FlowSource, type Format, Loader, parseFlow } from './loader.ts';
import { locateFlow, noSuchFlow } from './locate.ts';
import type { FlowDefinition } from './types.ts';

export { formatProblem, type Problem } from '../config/problems.ts';
export { type Catalogue, catalogueProblems } from './catalogue.ts';
export type { FlowFile } from './schema.ts';

/** Values by parameter name. Text is converted to the declared type, as it comes from a command line. */
export type ParameterValues = Readonly<Record<string, unknown>>;

export interface LoadOptions {
  /** Named in problems. Sub-flows are found from its folder, or without it from the current one. */
  file?: string;
  format?: Format;
  /** With one, unknown personas, tools and servers are mistakes too. */
  catalogue?: Catalogue;
}

export interface Checked {
  /** Absent if any problem is an error. */
  flow?: FlowDefinition;
  problems: Problem[];
}

/** A flow that cannot run. `problems` holds every mistake, and the message lists them. */
export class FlowError extends ProblemsError {
  override name = 'FlowError';
}

/** Reads a flow from YAML, JSON or TOML text. Throws `FlowError`. */
export function loadFlow(text: string, params: ParameterValues = {}, options: LoadOptions = {}): FlowDefinition {
  const report = new Report(options.file);
  return sound(examine(parseFlow(text, report, options.format), params, options, report, true));
}

/** Makes a flow from a plain object that has the shape of a flow file. Throws `FlowError`. */
export function defineFlow(object: unknown, params: ParameterValues = {}, options: LoadOptions = {}): FlowDefinition {
  const parts = isRecord(object) && Array.isArray(object.tasks) ? object.tasks.map(splitLoaded) : undefined;
  const value = parts ? { ...(object as object), tasks: parts.map(({ written }) => written) } : object;
  return sound(
    examine({ value, kept: parts?.map(({ kept }) => kept) }, params, options, new Report(options.file), true),
  );
}

/** Reads a flow file, or a shipped flow by its name. `file` is absolute. Throws `FlowError`. */
export function readFlow(
  fileOrName: string,
  params: ParameterValues = {},
  options: Omit<LoadOptions, 'file'> = {},
): { flow: FlowDefinition; file: string; warnings: Problem[] } {
  const checked = examineFile(fileOrName, params, options, true);
  return { flow: sound(checked), file: checked.file, warnings: checked.problems };
}

/**
 * Finds every error and warning, and throws none. Parameters need no values: where one has none, its placeholders
 * stay in the flow, which can then be drawn and surveyed but not run.
 */
export function checkFlow(text: string, params: ParameterValues = {}, options: LoadOptions = {}): Checked {
  const report = new Report(options.file);
  return examine(parseFlow(text, report, options.format), params, options, report, false);
}

/** `checkFlow` for a file, or a shipped flow by its name. */
export function checkFlowFile(
  fileOrName: string,
  params: ParameterValues = {},
  options: Omit<LoadOptions, 'file'> = {},
): Checked & { file: string } {
  return examineFile(fileOrName, params, options, false);
}

function examineFile(fileOrName: string, params: ParameterValues, options: LoadOptions, toRun: boolean) {
  const file = locateFlow(fileOrName);
  const report = new Report(file);
  if (file === undefined) report.errorAt(undefined, noSuchFlow(fileOrName, report));
  const text = file === undefined ? undefined : readText(file, report);
  const source = text === undefined ? undefined : parseFlow(text, report, options.format);
  return { ...examine(source, params, options, report, toRun), file: resolve(file ?? fileOrName) };
}

function examine(
  source: FlowSource | undefined,
  values: ParameterValues,
  { catalogue }: LoadOptions,
  report: Report,
  toRun: boolean,
): Checked {
  const caller = {
    values,
    complain: (name: string, message: string) => report.error(['parameters', name], message, 'key'),
    remedy: toRun ? (name: string) => `Give it with --param ${name}=VALUE.` : undefined,
  };
  const flow = source && new Loader(catalogue).read(source, caller, report);
  return { flow, problems: report.list() };
}

function sound({ flow, problems }: Checked): FlowDefinition {
  if (!flow) throw new FlowError(problems);
  return flow;
}
