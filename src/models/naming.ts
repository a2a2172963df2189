import { WeirError } from '../base/errors.ts';
import type { Config, ModelConfig, ProviderConfig } from '../config/types.ts';
import { type Confidentiality, exceeds } from '../trust/label.ts';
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
  const seen = [name];
  let settings: ModelConfig = {};
  for (let current = name; ; ) {
    const entry = own(models, current);
    settings = overlay(settings, entry);
    const next = entry?.model;
    if (next === undefined || next === current) return { name: current, settings };
    if (seen.includes(next)) {
      throw new WeirError('setup', `The config's models go round in a circle: ${[...seen, next].join(' > ')}.`);
    }
    seen.push(next);
    current = next;
  }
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
  const asked = choice.name ?? 'default';
  const { name, settings } = followAliases(asked, directory.config.models);
  const model = name === 'default' ? undefined : name;
  const prefixed = model === undefined ? undefined : splitName(model, directory);

  const url = directory.baseUrl ?? choice.url;
  if (url !== undefined) {
    const target = atUrl(url, choice, directory);
    if (!prefixed || prefixed.prefix === target.prefix) {
      return { target: { ...target, model: prefixed?.model ?? model }, settings };
    }
    // The config describes a model somewhere else. A slash is also part of many names on vLLM and OpenRouter.
    const clearance: Confidentiality | undefined =
      settings.clearance && !exceeds(settings.clearance, 'public') ? 'public' : undefined;
    return { target: { ...target, model: choice.name }, settings: { clearance } };
  }
  if (prefixed) return { target: prefixed, settings };
  const prefix = defaultProvider(directory) ?? (model === undefined ? undefined : 'ollama');
  const provider = prefix === undefined ? undefined : providerNamed(prefix, directory);
  return { target: provider && { ...provider, model }, settings };
}

export function providerNamed(prefix: string, { config, env }: Directory): Target | undefined {
  const type = BUILT_IN.find((name) => name === prefix);
  const provider = own(config.providers, prefix) ?? (type && { type });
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

function splitName(name: string, directory: Directory): Target | undefined {
  const slash = name.indexOf('/');
  const target = slash > 0 ? providerNamed(name.slice(0, slash), directory) : undefined;
  const model = name.slice(slash + 1);
  return target && { ...target, model: model === '' || model === 'default' ? undefined : model };
}

/** The provider called `default`, else the person's own server that the default model is on. */
function defaultProvider(directory: Directory): string | undefined {
  if (own(directory.config.providers, 'default')) return 'default';
  const home = splitName(followAliases('default', directory.config.models).name, directory);
  return home && ['openai-compatible', 'ollama'].includes(home.provider.type) ? home.prefix : undefined;
}

/** A URL that the config knows keeps that provider's clearance, limits and key. */
function atUrl(url: string, choice: ModelChoice, directory: Directory): Target {
  const fromFlag = directory.baseUrl !== undefined;
  const key = (fromFlag ? directory.env.WEIR_API_KEY : expand(choice.apiKey, directory.env))?.trim() || undefined;
  const keySetting = fromFlag ? 'WEIR_API_KEY' : '"api_key" in the flow';
  const [prefix] =
    Object.entries(directory.config.providers).find(([, { base_url }]) => base_url && root(base_url) === root(url)) ??
    [];
  const known = prefix === undefined ? undefined : providerNamed(prefix, directory);
  if (!known) return { provider: { type: 'openai-compatible', base_url: url, api_key: key }, keySetting };
  return key ? { ...known, provider: { ...known.provider, api_key: key }, keySetting } : known;
}

function expand(text: string | undefined, env: Env): string | undefined {
  return text?.replace(/\$\{(\w+)\}/g, (_whole, variable: string) => {
    const value = own(env, variable);
    if (!value) throw new WeirError('setup', `The flow's api_key needs the environment variable ${variable}. Set it.`);
    return value;
  });
}

function root(url: string): string {
  return (URL.canParse(url) ? new URL(url).href : url).replace(/(\/v1)?\/*$/, '').replace('//localhost', '//127.0.0.1');
}

function sameOrigin(a: string, b: string): boolean {
  return URL.canParse(a) && new URL(a).origin === new URL(b).origin;
}
