import { type Command, InvalidArgumentError, Option } from 'commander';
import { OPERATIONS, type Operation } from '../trust/capabilities.ts';

/** Every command takes these, before or after its name. */
export interface SharedFlags {
  model?: string;
  baseUrl?: string;
  config?: string;
  json?: boolean;
}

export interface ClusterFlags {
  temporal?: string;
  database?: string;
}

/** For a command that carries a run forward. */
export interface RunFlags extends SharedFlags, ClusterFlags {
  concurrency?: number;
  maxTokens?: number;
  maxCost?: number;
  /** Seconds. */
  maxTime?: number;
}

/** For a command that starts a run. The names are those of `RunInput` and `StartOptions`. */
export interface StartFlags extends RunFlags {
  runId?: string;
  keepTranscripts?: boolean;
}

export interface WorkspaceFlags {
  workspace?: string;
  allow?: Operation[];
}

const modelOptions = () => [
  new Option('--model <name>', 'use this model throughout, such as ollama/qwen3:8b').argParser(someText),
  new Option('--base-url <url>', 'use this OpenAI-compatible server (key: WEIR_API_KEY)').argParser(webAddress),
  new Option('--config <file>', 'read this config file').argParser(someText),
];

/** Lists `--model`, `--base-url` and `--config` in a command's help. */
export function withModelFlags(command: Command): Command {
  for (const option of modelOptions()) command.addOption(option);
  return command;
}

export function withClusterFlags(command: Command): Command {
  return command
    .option('--temporal <host:port>', 'the Temporal server of a cluster')
    .option('--database <url>', 'the PostgreSQL database of a cluster');
}

export function withRunFlags(command: Command): Command {
  withModelFlags(command)
    .option('--concurrency <n>', 'model calls in flight at each endpoint', wholeNumber)
    .option('--max-tokens <n>', 'stop, resumably, before the run has used more tokens', wholeNumber)
    .option('--max-cost <usd>', 'stop, resumably, before the run has cost more; "none" lifts the limit', dollars)
    .option('--max-time <time>', 'stop, resumably, after this long: 90, 90s, 15m, 2h', duration);
  return withClusterFlags(command);
}

export function withStartFlags(command: Command): Command {
  return withRunFlags(command)
    .option('--run-id <id>', 'name the run')
    .option('--keep-transcripts', 'keep prompts and tool results after the run has completed');
}

export function withWorkspaceFlags(command: Command): Command {
  return withAllowFlag(command.option('--workspace <dir>', 'the folder that the file tools work in', someText));
}

export function withAllowFlag(command: Command): Command {
  return command.option('--allow <operations>', 'let every agent also: write, build', operations);
}

export function withSarifFlag(command: Command): Command {
  return command.option('--sarif <file>', "also write an iterative flow's findings as SARIF", someText);
}

/** Gives the flag `param`, an object of names and text. */
export function withParamFlag(command: Command): Command {
  return command.option('-p, --param <name=value>', 'set a parameter of the flow; repeat it for more', parameter);
}

/** Lets a script pass the shared flags to any command, whether or not its help lists them. */
export function acceptSharedFlags(command: Command): void {
  const json = new Option('--json', 'print one JSON document').hideHelp(command.commands.length > 0);
  for (const option of [...modelOptions().map((hidden) => hidden.hideHelp()), json]) {
    if (!command.options.some(({ long }) => long === option.long)) command.addOption(option);
  }
  command.commands.forEach(acceptSharedFlags);
}

/** For a flag that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function wholeNumber(text: string): number {
  const number = /^(\d+|\d{1,3}([,_]\d{3})+)$/.test(text.trim()) ? Number(text.replace(/[,_]/g, '')) : 0;
  if (number < 1 || !Number.isSafeInteger(number)) throw new InvalidArgumentError('Give a whole number above 0.');
  return number;
}

const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86_400, w: 604_800 };

/** Seconds, from a number with or without a unit. */
export function duration(text: string): number {
  const [, number, unit = 's'] = /^(\d{0,15}\.?\d{1,20}) ?(ms|s|m|min|h|d|w)?$/.exec(text.trim()) ?? [];
  if (number === undefined) throw new InvalidArgumentError('Give a time such as 90s, 15m, 2h or 7d.');
  return Number(number) * (SECONDS[unit] as number);
}

function dollars(text: string): number {
  if (text.trim() === 'none') return Infinity;
  if (!/^\$?\d{0,15}\.?\d{1,20}$/.test(text.trim()))
    throw new InvalidArgumentError('Give US dollars, such as 2.50, or "none".');
  return Number(text.replace('$', ''));
}

/** An unset shell variable must not quietly stand for the default. */
function someText(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It is empty.');
  return text;
}

function webAddress(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError('Give a URL such as http://localhost:8080/v1.');
}

function operations(text: string, earlier: Operation[] = []): Operation[] {
  const names = text.split(/[\s,]+/).filter(Boolean) as Operation[];
  if (names.some((name) => !OPERATIONS.includes(name)))
    throw new InvalidArgumentError(`Choose from: ${OPERATIONS.join(', ')}.`);
  return [...new Set([...earlier, ...names])];
}

function parameter(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Write it as name=value.');
  const [name, value] = [text.slice(0, split).trim(), text.slice(split + 1)];
  // It names the workspace, as --workspace does.
  return { ...earlier, [name]: name === 'target_dir' ? someText(value) : value };
}
