import { aliasChain } from '../config/aliases.ts';
import type { Config, ModelConfig, ProviderConfig } from '../config/types.ts';
import { expandVariables } from '../config/variables.ts';
import type { Target } from './backend.ts';
import type { ModelChoice } from './types.ts';

type Env = Record<string, string | undefined>;

export interface Directory {
  config: Pick<Config, 'providers' | 'models'>;
  env: Env;
  baseUrl?: string;
}

/** The services that need a key: where they are, and the variables in which their own tools look for it. */
export const SERVICES: Partial<Record<ProviderConfig['type'], { url: string; keys: [string, ...string[]] }>> = {
  openai: { url: 'https://api.openai.com/v1', keys: ['OPENAI_API_KEY'] },
  anthropic: { url: 'https://api.anthropic.com/v1', keys: ['ANTHROPIC_API_KEY'] },
  google: {
    url: 'https://generativelanguage.googleapis.com/v1beta',
    keys: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
  },
  asksage: { url: 'https://api.asksage.ai', keys: ['ASKSAGE_API_KEY'] },
};
const BUILT_IN: ProviderConfig['type'][] = ['ollama', 'openai', 'anthropic', 'google', 'asksage', 'embedded'];

export function own<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}

/** Follows the config's names to the last one. Of the settings on the way, the nearest to `name` win. */
export function followAliases(name: string, models: Config['models']): { name: string; settings: ModelConfig } {
  const chain = aliasChain(name, models);
  return {
    name: chain.at(-1) ?? name,
    settings: chain.map((link) => own(models, link)).reduce<ModelConfig>(overlay, {}),
  };
}

export function overlay(near: ModelConfig, far: ModelConfig | undefined): ModelConfig {
  return {
    clearance: near.clearance ?? far?.clearance,
    context_window: near.context_window ?? far?.context_window,
    price: near.price ?? far?.price,
  };
}

/** Where a choice leads. No target means that nobody named a model or a provider. */
export function locate(choice: ModelChoice, directory: Directory): { target?: Target; settings: ModelConfig } {
  const { name, settings } = followAliases(choice.name ?? 'default', directory.config.models);
  const { prefix, model } = splitName(name, directory);

  const url = directory.baseUrl ?? choice.url;
  if (url !== undefined) {
    const target = atUrl(url, choice, directory);
    const described = prefix ? prefix === target.prefix : choice.name !== undefined || directory.baseUrl !== undefined;
    if (described) return { target: { ...target, model }, settings };
    // What the config says is about a model somewhere else, so it may only restrict this one. The name goes as it
    // was given, since a slash is part of many names on vLLM and OpenRouter.
    const clearance = settings.clearance === 'public' ? 'public' : undefined;
    return { target: { ...target, model: choice.name }, settings: { clearance } };
  }
  const home = prefix ?? defaultProvider(directory) ?? (model === undefined ? undefined : 'ollama');
  const provider = home === undefined ? undefined : providerNamed(home, directory);
  return { target: provider && { ...provider, model }, settings };
}

/** What the config says of a provider's model, under any of the names that lead to it, and then of the provider. */
export function settingsOf(target: Target, model: string | undefined, directory: Directory): ModelConfig {
  const { prefix, provider } = target;
  const short = model?.replace(/:latest$/, '') ?? 'default';
  const spellings = provider.type === 'ollama' ? [model, short, `${short}:latest`] : [model ?? short];
  const bare = prefix ? prefix === (defaultProvider(directory) ?? 'ollama') : target.model === undefined;
  const names = [...(prefix ? spellings.map((name) => `${prefix}/${name}`) : []), ...(bare ? spellings : [])];
  const entries = names.map((name) => own(directory.config.models, name ?? '')).filter((entry) => !entry?.model);
  return [...entries, provider].reduce<ModelConfig>(overlay, {});
}

export function providerNamed(prefix: string, { config, env }: Directory): Target | undefined {
  const provider = declared(prefix, config);
  if (!provider) return undefined;
  const service = SERVICES[provider.type];
  // A key in the environment is for the service itself, not for another URL that speaks its protocol.
  const official = service && (!provider.base_url || sameOrigin(provider.base_url, service.url));
  const variable = official ? (service.keys.find((key) => env[key]) ?? service.keys[0]) : undefined;
  const key = provider.api_key ?? (variable && env[variable]);
  return {
    prefix,
    provider: { ...provider, base_url: provider.base_url ?? service?.url, api_key: key?.trim() || undefined },
    keySetting: variable && !provider.api_key ? variable : `providers.${prefix}.api_key in the config`,
  };
}

function declared(prefix: string, config: Directory['config']): ProviderConfig | undefined {
  const type = BUILT_IN.find((name) => name === prefix);
  return own(config.providers, prefix) ?? (type && { type });
}

function splitName(name: string, { config }: Directory): { prefix?: string; model?: string } {
  const head = name.slice(0, Math.max(name.indexOf('/'), 0));
  const prefix = declared(head, config) ? head : undefined;
  const model = prefix ? name.slice(prefix.length + 1) : name;
  return { prefix, model: model === '' || model === 'default' ? undefined : model };
}

/** The provider called `default`, else the person's own server that the default model is on. */
function defaultProvider(directory: Directory): string | undefined {
  const { config } = directory;
  if (own(config.providers, 'default')) return 'default';
  const { prefix = '' } = splitName(followAliases('default', config.models).name, directory);
  const type = declared(prefix, config)?.type;
  return type === 'openai-compatible' || type === 'ollama' ? prefix : undefined;
}

/** A URL that the config knows keeps that provider's clearance, limits and key. */
function atUrl(url: string, choice: ModelChoice, directory: Directory): Target {
  const fromFlag = directory.baseUrl !== undefined;
  const { env } = directory;
  const given = fromFlag ? env.WEIR_API_KEY : expandVariables(choice.apiKey ?? '', env, "the flow's api_key");
  const key = given?.trim() || undefined;
  const keySetting = fromFlag ? 'WEIR_API_KEY' : '"api_key" in the flow';
  const prefix = Object.entries(directory.config.providers).find(([, provider]) => servesAt(provider, url))?.[0];
  const known = prefix === undefined ? undefined : providerNamed(prefix, directory);
  if (!known) return { provider: { type: 'openai-compatible', base_url: url, api_key: key }, keySetting };
  return key ? { ...known, provider: { ...known.provider, api_key: key }, keySetting } : known;
}

function servesAt(provider: ProviderConfig, url: string): boolean {
  try {
    const base = provider.base_url ?? SERVICES[provider.type]?.url;
    return base !== undefined && root(base) === root(url);
  } catch {
    // Its URL needs a variable that is not set, which matters only to a run that uses this provider.
    return false;
  }
}

function root(url: string): string {
  return (URL.canParse(url) ? new URL(url).href : url).replace(/(\/v1)?\/*$/, '').replace('//localhost', '//127.0.0.1');
}

function sameOrigin(a: string, b: string): boolean {
  return URL.canParse(a) && new URL(a).origin === new URL(b).origin;
}
