import { sdkCall } from './ai-sdk.ts';
import type { Backend, Surroundings, Target } from './backend.ts';
import { records, string } from './fields.ts';
import type { Http } from './http.ts';
import { parseUrl, Server } from './server.ts';

/** Anthropic and Google, through their AI SDK packages. URL and key are always given, so the packages read no environment. */
export async function connectSdkService(target: Target, { http }: Surroundings): Promise<Backend> {
  const { type, api_key: apiKey = '', headers } = target.provider;
  const model = target.model ?? '';
  const anthropic = type === 'anthropic';
  const base = parseUrl(target.provider.base_url ?? '');
  if (base.pathname === '/') base.pathname = anthropic ? '/v1' : '/v1beta';
  const auth: Record<string, string> = anthropic
    ? { 'x-api-key': apiKey, 'anthropic-version': '2023-06-01' }
    : { 'x-goog-api-key': apiKey };
  const server = new Server(http, base, target, auth);

  const create = anthropic
    ? (await import('@ai-sdk/anthropic')).createAnthropic
    : (await import('@ai-sdk/google')).createGoogleGenerativeAI;
  const service = create({ baseURL: server.label, apiKey, headers, fetch: fetchOver(http) });
  const list = async () => {
    const page = await server.lookUp('models');
    return records(page?.data ?? page?.models).map(({ id, name }) => string(id ?? name).replace(/^models\//, ''));
  };
  return {
    provider: type,
    model,
    hosted: !server.local,
    endpoint: server.label,
    call: sdkCall(service.languageModel(model), server, list),
  };
}

/** Node's own fetch gives up after five minutes, and carries a key in a custom header along any redirect. */
function fetchOver(http: Http): typeof fetch {
  return async (url, init = {}) => {
    const headers = Object.fromEntries(new Headers(init.headers));
    const request = { url: new URL(String(url)), headers, body: init.body as string | undefined };
    const response = await http.send(request, init.signal ?? new AbortController().signal);
    let cancelled = false;
    const body = new ReadableStream<Uint8Array>({
      async start(controller) {
        await response.read((text) => {
          if (!cancelled) controller.enqueue(Buffer.from(text));
          return cancelled;
        });
        if (!cancelled) controller.close();
      },
      cancel() {
        cancelled = true;
      },
    });
    const received = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(body, { status: response.status, headers: received });
  };
}
