import type { Config, ModelConfig } from '../config/types.ts';
import type { AiSdkModel } from './ai-sdk.ts';
import type { Backend, DownloadProgress, Surroundings } from './backend.ts';
import { connect, defaultTarget } from './connect.ts';
import { NoToolsError, RefusedError } from './faults.ts';
import { Http } from './http.ts';
import { createLane } from './lane.ts';
import { type Directory, followAliases, locate, overlay, own, settingsOf } from './naming.ts';
import { withPromptedTools } from './prompted-tools.ts';
import { checkReply } from './reply.ts';
import { type Pause, type RetryNotice, withRetries } from './retry.ts';
import type { BoundModel, Lane, Model, ModelChoice, Models } from './types.ts';

export type { AiSdkModel, DownloadProgress, RetryNotice };

export type ModelLike = string | Model | AiSdkModel;

export interface ModelsOptions {
  config: Pick<Config, 'providers' | 'models' | 'limits'>;
  /** The data folder, where downloaded models are kept. */
  home: string;
  /** Wins over every model and URL in a flow. */
  model?: ModelLike;
  /** An OpenAI-compatible server that takes every call. Its key is `WEIR_API_KEY`. */
  baseUrl?: string;
  /** Calls in flight at each endpoint. */
  concurrency?: number;
  /** Models by the names that flows use for them. `default` is the default model. */
  named?: Record<string, ModelLike>;
  env?: Record<string, string | undefined>;
  onDownload?(progress: DownloadProgress): void;
  onRetry?(notice: RetryNotice): void;
  /** Makes the queue of an endpoint, once, so that several processes can share its limit. */
  lane?(endpointKey: string, slots: number): Lane;
}

const SLOTS = { local: 2, hosted: 16 };

export function createModels(options: ModelsOptions): Models {
  return new Registry(options);
}

export function surroundingsFor(options: ModelsOptions, closing: AbortSignal): Surroundings {
  const { config, home, onDownload, env = process.env } = options;
  return { http: new Http(config.limits, env), env, home, onDownload, closing, windows: new Map() };
}

class Registry implements Models {
  readonly #directory: Directory;
  readonly #around: Surroundings;
  readonly #closing = new AbortController();
  readonly #named = new Map<string | undefined, Promise<BoundModel>>();
  readonly #choices = new Map<string, Promise<BoundModel>>();
  readonly #backends = new Map<string, Promise<Backend>>();
  readonly #endpoints = new Map<string, { lane: Lane; pause: Pause }>();
  readonly #objectLanes = new Map<Model, Lane>();

  constructor(private readonly options: ModelsOptions) {
    this.#around = surroundingsFor(options, this.#closing.signal);
    this.#directory = { config: options.config, env: this.#around.env, baseUrl: options.baseUrl };
  }

  resolve(asked: ModelChoice): Promise<BoundModel> {
    const byNameAlone = !asked.url && !asked.apiKey && !asked.contextWindow;
    return byNameAlone ? remembered(this.#named, asked.name, () => this.#choose(asked)) : this.#choose(asked);
  }

  #choose(asked: ModelChoice): Promise<BoundModel> {
    const { model } = this.options;
    const name = model === undefined ? asked.name : typeof model === 'string' ? model : undefined;
    // A window that the flow gives describes the flow's own model.
    const overridden = model !== undefined && model !== asked.name;
    const choice: ModelChoice = {
      ...(model === undefined && asked),
      name: name === 'auto' || name === 'default' || !name ? undefined : name,
      contextWindow: overridden && (asked.name || asked.url) ? undefined : asked.contextWindow,
    };
    const key = JSON.stringify([choice.name, choice.url, choice.apiKey, choice.contextWindow]);
    return remembered(this.#choices, key, () => this.#bind(choice));
  }

  names(): string[] {
    const { config, named, model } = this.options;
    const given = typeof model === 'string' ? [model] : [];
    return [...new Set(['default', ...given, ...Object.keys(named ?? {}), ...Object.keys(config.models)])];
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#around.http.close();
    for (const backend of await Promise.allSettled(this.#backends.values())) {
      if (backend.status === 'fulfilled') await backend.value.close?.();
    }
  }

  async #bind(choice: ModelChoice): Promise<BoundModel> {
    const { config, named, model } = this.options;
    const asked = choice.name ?? 'default';
    const alias = followAliases(asked, config.models);
    const given = typeof model === 'object' ? model : (own(named, asked) ?? own(named, alias.name));
    if (typeof given === 'object') {
      const settings = overlay(
        { context_window: choice.contextWindow },
        typeof model === 'object' ? undefined : alias.settings,
      );
      if ('generate' in given) return this.#bindObject(given, settings);
      const backend = (await import('./ai-sdk.ts')).adoptSdkModel(given);
      return this.#bindBackend(backend, `${backend.provider}/${backend.model}`, settings);
    }

    const located = locate(given === undefined ? choice : { name: given }, this.#directory);
    const target = located.target ?? (await defaultTarget(this.#directory, this.#around));
    const settingsFor = (id: string | undefined) => overlay(located.settings, settingsOf(target, id, this.#directory));
    // An embedded model is loaded once, at the size in the config; a flow can only ask for less.
    const resized = target.provider.type === 'embedded' ? undefined : choice.contextWindow;
    const sized = { ...target, contextWindow: resized ?? settingsFor(target.model).context_window };
    const backend = await remembered(this.#backends, JSON.stringify(sized), () => connect(sized, this.#around));
    const settings = overlay({ context_window: choice.contextWindow }, settingsFor(backend.model));
    const name = target.prefix ? `${target.prefix}/${backend.model}` : backend.model;
    return this.#bindBackend(backend, name, settings, target.provider.concurrency);
  }

  #bindBackend(backend: Backend, name: string, settings: ModelConfig, concurrency?: number): BoundModel {
    const { hosted, provider, endpoint } = backend;
    const slots = this.options.concurrency ?? concurrency ?? backend.slots ?? SLOTS[hosted ? 'hosted' : 'local'];
    const shared = this.#endpoints.get(endpoint) ?? {
      lane: this.options.lane?.(endpoint, slots) ?? createLane(slots, !hosted),
      pause: { until: 0 },
    };
    this.#endpoints.set(endpoint, shared);
    const notify = (waitMs: number, reason: string) => this.options.onRetry?.({ model: name, waitMs, reason });

    const generate: Model['generate'] = async (request, signal) => {
      const prompted = backend.nativeTools === false;
      const sent = prompted ? withPromptedTools(request) : request;
      try {
        return checkReply(await withRetries(() => backend.call(sent, signal), shared.pause, signal, notify), request);
      } catch (error) {
        if (request.schema && error instanceof RefusedError && /format|schema|grammar/i.test(error.detail)) {
          return generate({ ...request, schema: undefined }, signal);
        }
        if (prompted || !(error instanceof NoToolsError)) throw error;
        backend.nativeTools = false;
        return generate(request, signal);
      }
    };
    const windows = [settings.context_window, backend.contextWindow].map((size) => size ?? Number.POSITIVE_INFINITY);
    return {
      name,
      provider,
      hosted,
      clearance: settings.clearance ?? (provider === 'embedded' ? 'secret' : 'sensitive'),
      contextWindow: Math.min(...windows),
      concurrency: slots,
      price: settings.price,
      lane: shared.lane,
      generate,
    };
  }

  #bindObject(model: Model, settings: ModelConfig): BoundModel {
    const slots = this.options.concurrency ?? model.concurrency ?? Number.POSITIVE_INFINITY;
    const lane = this.#objectLanes.get(model) ?? createLane(slots);
    this.#objectLanes.set(model, lane);
    return {
      name: model.name,
      provider: 'custom',
      hosted: false,
      clearance: model.clearance ?? settings.clearance ?? 'sensitive',
      contextWindow: settings.context_window ?? model.contextWindow ?? Number.POSITIVE_INFINITY,
      concurrency: slots,
      price: model.price ?? settings.price,
      lane,
      generate: (request, signal) => model.generate(request, signal),
    };
  }
}

/** Shares one attempt among all who ask, and forgets it if it fails, so that a server started later is found. */
function remembered<Key, T>(cache: Map<Key, Promise<T>>, key: Key, make: () => Promise<T>): Promise<T> {
  let promise = cache.get(key);
  if (!promise) {
    promise = make();
    cache.set(key, promise);
    promise.catch(() => cache.delete(key));
  }
  return promise;
}
