import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { packagePath } from '../base/package.ts';
import { aliasChain } from './aliases.ts';
import { conform } from './conform.ts';
import { toSeconds } from './fields.ts';
import { configFolder, type Environment } from './folders.ts';
import { type Path, ProblemsError, quote, Report } from './problems.ts';
import { type ConfigFile, configSchema } from './schema.ts';
import { readText, type Source } from './source.ts';
import type { Config, Limits, McpServerConfig, Persona, ProviderConfig } from './types.ts';
import { expandVariables } from './variables.ts';
import { readYaml } from './yaml.ts';

export const DEFAULT_LIMITS: Readonly<Limits> = {
  generated_tasks: 1000,
  planner_depth: 3,
  hosted_tokens: 5_000_000,
  model_first_byte_timeout: 1800,
  model_idle_timeout: 300,
  tool_idle_timeout: 120,
  tool_timeout: 1800,
  build_timeout: 900,
};

const NAMED_TYPES = ['openai', 'ollama', 'anthropic', 'google', 'asksage', 'embedded'] as const;

/** Settings that matter only once a provider or server is used, so an unset variable in one is an error only then. */
const CONNECTION_KEYS = ['base_url', 'api_key', 'headers', 'url', 'command', 'args', 'env', 'cwd'];

interface Lookup {
  file?: string;
  env?: Environment;
}

/** The config file in force: `file`, else `WEIR_CONFIG`, else the one in the user's config folder, if there is one. */
export function findConfig({ file, env = process.env }: Lookup = {}): string | undefined {
  const usual = ['config.yaml', 'config.yml'].map((name) => join(configFolder(env), name));
  return file || env.WEIR_CONFIG || usual.find((candidate) => existsSync(candidate));
}

/** Reads and checks the config in force. Throws an `input` error that lists every mistake. */
export function loadConfig({ file, env = process.env }: Lookup = {}): Config {
  const found = findConfig({ file, env });
  if (found === undefined) return makeConfig(undefined, env);
  const report = new Report(found);
  const text = readText(found, report);
  const source = text === undefined ? undefined : readYaml(text, report);
  if (!source) throw new ProblemsError(report.list());
  return build(source, env, report);
}

/** Checks a plain object that has the shape of a config file, and fills in the defaults. */
export function makeConfig(raw?: unknown, env: Environment = process.env): Config {
  return build({ value: raw }, env, new Report());
}

function build({ value, spelling }: Source, env: Environment, report: Report): Config {
  const unset: { path: Path; error: unknown }[] = [];
  const fill = (text: string, path: Path) => {
    // A prompt may well speak of shell variables, and must not carry their values to a model.
    if (path[0] === 'personas') return text;
    try {
      return expandVariables(text, env, `${path.join('.')} in the config`);
    } catch (error) {
      if (CONNECTION_KEYS.includes(String(path[2]))) unset.push({ path: [...path], error });
      else report.error(path, (error as Error).message);
      return undefined;
    }
  };
  const empty = value === undefined || value === null;
  const file = (empty ? {} : (conform(configSchema(), value, [], { report, spelling, fill }) ?? {})) as ConfigFile;
  const config: Config = {
    providers: table(file.providers, (provider, name) => toProvider(provider, name, report)),
    models: table(file.models, (model) => (typeof model === 'string' ? { model } : model)),
    personas: table({ ...builtInPersonas(), ...file.personas }, ({ model, ...persona }) =>
      model && model !== 'auto' ? { ...persona, model } : persona,
    ),
    mcp_servers: table(file.mcp_servers, (server, name) => toServer(server, name, report)),
    limits: { ...DEFAULT_LIMITS, ...table(file.limits, toSeconds) },
    commands: table(file.commands, (command, name) => toCommand(command, name, report)),
    keep_transcripts: file.keep_transcripts ?? false,
  };
  for (const name of Object.keys(config.models)) {
    const chain = aliasChain(name, config.models);
    if (chain.length === 1 || chain.at(-1) !== name) continue;
    report.error(['models', name], `These names stand for each other in a circle: ${chain.join(' -> ')}.`);
    break;
  }
  if (report.failed) throw new ProblemsError(report.list());
  for (const { path, error } of unset) {
    const [section, name, key] = path as ['providers' | 'mcp_servers', string, string];
    const get = () => {
      throw error;
    };
    Object.defineProperty(config[section][name] ?? {}, key, { get, enumerable: true, configurable: true });
  }
  return config;
}

/** Has no prototype, so looking up a name that a model chose, such as `constructor`, finds nothing. */
function table<From, To>(
  entries: Record<string, From | undefined> | undefined,
  convert: (entry: From, name: string) => To,
) {
  const result: Record<string, To> = Object.create(null);
  for (const [name, entry] of Object.entries(entries ?? {}))
    if (entry !== undefined) result[name] = convert(entry, name);
  return result;
}

function builtInPersonas(): Record<string, Persona> {
  return JSON.parse(readFileSync(packagePath('personas', 'built-in.json'), 'utf8'));
}

function toProvider(provider: Partial<ProviderConfig>, name: string, report: Report): ProviderConfig {
  const path = ['providers', name];
  const type = provider.type ?? NAMED_TYPES.find((known) => known === name) ?? 'openai-compatible';
  if (name.includes('/')) report.error(path, 'The name of a provider cannot contain "/".', 'key');
  if (type === 'openai-compatible' && !provider.base_url && !report.hasErrorUnder(path)) {
    report.error(path, `The provider ${quote(name)} needs a "base_url", such as http://localhost:8080/v1.`, 'key');
  }
  return { ...provider, type };
}

function toServer(server: McpServerConfig, name: string, report: Report): McpServerConfig {
  const path = ['mcp_servers', name];
  if (Boolean(server.command) === Boolean(server.url)) {
    if (!report.hasErrorUnder(path)) {
      report.error(path, `The MCP server ${quote(name)} needs either "command" or "url", and not both.`, 'key');
    }
    return server;
  }
  const [kind, foreign] = server.url ? ['url', ['args', 'env', 'cwd']] : ['command', ['headers']];
  for (const key of foreign.filter((candidate) => candidate in server)) {
    report.error([...path, key], `"${key}" has no effect on a server with "${kind}". Remove it.`, 'key');
  }
  // Relative to the config, so that the folder being examined cannot supply the program, as it could to `npx`.
  const home = report.file === undefined ? '.' : dirname(report.file);
  const placed = { ...server };
  if (server.command && (server.cwd || report.file)) placed.cwd = resolve(home, server.cwd ?? '.');
  if (server.command && /[\\/]/.test(server.command)) placed.command = resolve(home, server.cwd ?? '.', server.command);
  return placed;
}

function toCommand(command: string | string[], name: string, report: Report): string[] {
  const words = typeof command === 'string' ? command.trim().split(/\s+/) : command;
  if (words.length === 0 || (typeof command === 'string' && /["'`|&;<>$*\\]|^\w+=/.test(command))) {
    const message = 'A command is run without a shell. Write it as a list, such as [sh, -c, "make && make test"].';
    report.error(['commands', name], message);
  }
  return words;
}
