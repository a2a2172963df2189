import type { ProviderConfig } from '../config/types.ts';
import type { Http } from './http.ts';
import type { ModelRequest, TokenCount } from './types.ts';

export interface RawCall {
  id?: string;
  name: string;
  /** JSON text, or the parsed value. */
  arguments: unknown;
}

/** A reply as the provider gave it, before it is checked. */
export interface RawReply {
  text: string;
  calls: RawCall[];
  /** The provider says that it stopped at a token limit. */
  cutOff: boolean;
  /** The provider sent the reasoning in a field of its own, so none is in `text`. */
  reasoned?: boolean;
  usage?: TokenCount;
  opaque?: unknown;
}

/** One model on one provider. `call` makes one attempt, and throws the errors of faults.ts. */
export interface Backend {
  provider: string;
  /** The model's name as the provider knows it. */
  model: string;
  hosted: boolean;
  /** Backends with the same endpoint share a queue and a pause. */
  endpoint: string;
  slots?: number;
  contextWindow?: number;
  /** False when the model is known to have no tool calling of its own. */
  nativeTools?: boolean;
  call(request: ModelRequest, signal: AbortSignal): Promise<RawReply>;
  close?(): Promise<void>;
}

/** Where a name leads. */
export interface Target {
  /** The provider as people write it before the slash; absent for a bare URL. */
  prefix?: string;
  provider: ProviderConfig;
  /** Absent when the provider should choose. */
  model?: string;
  contextWindow?: number;
  /** Where the key is set, as it reads after "Check" or "Set". */
  keySetting: string;
}

export interface DownloadProgress {
  model: string;
  /** Bytes. */
  downloaded: number;
  total: number;
}

/** What the registry lends to its backends. */
export interface Surroundings {
  http: Http;
  env: Record<string, string | undefined>;
  home: string;
  /** Aborts when the registry closes. */
  closing: AbortSignal;
  /** The context size at which each Ollama model is loaded. */
  windows: Map<string, number>;
  onDownload?(progress: DownloadProgress): void;
}
