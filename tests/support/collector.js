import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const plain = ({ arrayValue, kvlistValue, ...scalar }) =>
  arrayValue ? arrayValue.values.map(plain) : kvlistValue ? record(kvlistValue.values) : Object.values(scalar)[0];
const record = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, plain(value)]));

/**
 * An OTLP receiver on loopback. `spans` holds what came as JSON, `requests` everything, and `env` points at it.
 * `answer()` gives each request's status, or nothing to leave it hanging.
 */
export async function startCollector(answer = () => 200) {
  const requests = [];
  const spans = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    requests.push({ url: request.url, headers: request.headers, body });
    const status = answer();
    if (status === 200 && request.headers['content-type'] === 'application/json') {
      for (const { resource, scopeSpans } of JSON.parse(body).resourceSpans) {
        for (const span of scopeSpans.flatMap((scope) => scope.spans))
          spans.push({ ...span, attributes: record(span.attributes), resource: record(resource.attributes) });
      }
    }
    if (status) response.writeHead(status).end();
  });
  server.listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  const origin = `http://127.0.0.1:${server.address().port}`;
  return {
    origin,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' },
    requests,
    spans,
    close,
    named: (name) => spans.filter((span) => span.name === name),
    /** Every byte that it was sent. */
    text: () => requests.map(({ body }) => body.toString()).join('\n'),
    /** Each span as the path of names that leads to it, sorted. A parent that never came is `?`. */
    paths() {
      const byId = new Map(spans.map((span) => [span.spanId, span]));
      const path = (span) =>
        !span ? '?' : span.parentSpanId ? `${path(byId.get(span.parentSpanId))} > ${span.name}` : span.name;
      return spans.map(path).sort();
    },
  };
}
