import { WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import type { Target } from './backend.ts';
import { classify, type Failure, type Peer } from './faults.ts';
import { parseJson } from './fields.ts';
import { type Http, type HttpResponse, isLoopback, textOf } from './http.ts';

/** How long a question about the server itself may take. */
const LOOKUP_MS = 10_000;
/** Anything shorter is a placeholder such as "none", and hiding it would garble messages. */
const SHORTEST_SECRET = 6;

export function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new WeirError(
    'setup',
    "A model server's URL must begin with http:// or https://, as in http://localhost:8080/v1.",
  );
}

/** A provider's base URL with its credentials, which go nowhere else. */
export class Server implements Peer {
  readonly label: string;
  readonly secrets: string[];
  readonly keySetting: string;
  readonly local: boolean;
  readonly #headers: Record<string, string>;

  constructor(
    readonly http: Http,
    readonly base: URL,
    { provider, keySetting }: Target,
    auth: Record<string, string> = provider.api_key ? { authorization: `Bearer ${provider.api_key}` } : {},
  ) {
    this.label = base.origin + base.pathname.replace(/\/+$/, '');
    this.keySetting = keySetting;
    this.local = isLoopback(base);
    this.#headers = { 'content-type': 'application/json', 'user-agent': 'weir', ...auth, ...provider.headers };
    const tokens = Object.values(provider.headers ?? {}).map((value) => value.replace(/^(Bearer|Basic) /i, ''));
    this.secrets = [provider.api_key ?? '', base.password, ...tokens, ...base.searchParams.values()].filter(
      (secret) => secret.length >= SHORTEST_SECRET,
    );
  }

  /** The URL of `path` under the base, with the base's query. */
  at(path: string): URL {
    const url = new URL(this.base);
    url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path}`;
    return url;
  }

  send(url: URL, body: unknown, signal: AbortSignal): Promise<HttpResponse> {
    return this.http.send({ url, headers: this.#headers, body: JSON.stringify(body) }, signal);
  }

  /** Asks about the server itself. Undefined when it does not answer in time; throws when it cannot be reached. */
  async page(path: string, body?: unknown): Promise<{ status: number; body: string } | undefined> {
    try {
      const response = await this.send(this.at(path), body, AbortSignal.timeout(LOOKUP_MS));
      return { status: response.status, body: await textOf(response) };
    } catch (error) {
      if (error instanceof WeirError) throw error;
      return undefined;
    }
  }

  /** A page of JSON; undefined when the server has no such page. */
  async lookUp(path: string, body?: unknown): Promise<Record<string, unknown> | undefined> {
    const page = await this.page(path, body);
    if (page?.status === 401) throw await classify(page, this, '');
    const value = page?.status === 200 ? parseJson(page.body) : undefined;
    return isRecord(value) ? value : undefined;
  }
}

export async function failureOf(response: HttpResponse): Promise<Failure | undefined> {
  const { status, headers } = response;
  return status >= 200 && status < 300 ? undefined : { status, headers, body: await textOf(response) };
}
