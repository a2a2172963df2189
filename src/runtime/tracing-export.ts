import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { millisToHrTime, parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { messageOf } from '../base/errors.ts';
import { packageVersion } from '../base/package.ts';
import type { Span } from './tracing-spans.ts';

type SdkSpan = Parameters<typeof JsonTraceSerializer.serializeRequest>[0][number];

const PROTOCOLS = new Map([
  ['http/protobuf', { serializer: ProtobufTraceSerializer, type: 'application/x-protobuf' }],
  ['http/json', { serializer: JsonTraceSerializer, type: 'application/json' }],
]);

const BATCH_SPANS = 512;
/** Well under the 4 MB that collectors commonly accept. */
const BATCH_CHARACTERS = 1_000_000;
const MOST_WAITING = 100_000;
const DELAY_MS = 1000;
const REQUEST_MS = 10_000;
const RETRY_STATUSES = [429, 502, 503, 504];
/** Once the run is over, how long a collector may take over a batch, and over all that are left. */
const CLOSING = { batchMs: 1000, allMs: 10_000 };

/**
 * Sends spans by OTLP over HTTP, in the background. The SDK's exporters cannot be aborted, and keep a process alive for
 * ten seconds while they retry a collector that is down.
 */
export class SpanExporter {
  private readonly post: (spans: Span[], signal: AbortSignal) => Promise<number>;
  private readonly waiting: Span[] = [];
  private readonly closing = new AbortController();
  private request?: AbortController;
  private sending?: Promise<void>;
  private problem?: string;

  /** Throws for a setting that cannot work. `complain` is called at most once, on closing. */
  constructor(
    env: NodeJS.ProcessEnv,
    private readonly complain: (problem: string) => void,
  ) {
    this.post = poster(env);
  }

  add(span: Span): void {
    if (this.waiting.length < MOST_WAITING) this.waiting.push(span);
    else this.lose('the collector is too slow.');
    this.sending ??= this.drain().catch((error: unknown) => this.lose(messageOf(error)));
  }

  /** Notes that spans have been lost. */
  lose(problem: string): void {
    this.problem ??= problem;
  }

  async close(): Promise<void> {
    this.closing.abort();
    const { request } = this;
    const timers = [
      setTimeout(() => request?.abort(), CLOSING.batchMs),
      setTimeout(() => this.request?.abort(), CLOSING.allMs),
    ];
    await this.sending;
    for (const timer of timers) clearTimeout(timer);
    if (this.problem) this.complain(this.problem);
  }

  private async drain(): Promise<void> {
    await this.pause(DELAY_MS);
    while (this.waiting.length > 0) {
      const batch = this.nextBatch();
      let failure = await this.send(batch);
      for (let tries = 1; failure?.passing && tries < 4 && (await this.pause(DELAY_MS * tries)); tries++)
        failure = await this.send(batch);
      if (failure) this.lose(failure.problem);
      if (failure && this.closing.signal.aborted) this.waiting.length = 0;
    }
    this.sending = undefined;
  }

  /** False if the run's end cut it short. */
  private pause(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: this.closing.signal }).catch(() => false);
  }

  private nextBatch(): Span[] {
    let characters = 0;
    const end = this.waiting.findIndex((span, index) => {
      characters += JSON.stringify(span).length;
      return index > 0 && (index === BATCH_SPANS || characters > BATCH_CHARACTERS);
    });
    return this.waiting.splice(0, end < 0 ? this.waiting.length : end);
  }

  private async send(batch: Span[]): Promise<{ problem: string; passing: boolean } | undefined> {
    const request = new AbortController();
    this.request = request;
    const timer = setTimeout(() => request.abort(), this.closing.signal.aborted ? CLOSING.batchMs : REQUEST_MS);
    try {
      const status = await this.post(batch, request.signal);
      if (status < 300) return undefined;
      return { problem: `the collector answered ${status}.`, passing: RETRY_STATUSES.includes(status) };
    } catch (error) {
      const cause = request.signal.aborted ? 'timed out' : ((error as NodeJS.ErrnoException).code ?? messageOf(error));
      return { problem: `the collector did not answer (${cause}).`, passing: true };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A function that posts spans as the environment says, and gives the HTTP status. */
function poster(env: NodeJS.ProcessEnv): SpanExporter['post'] {
  const setting = (name: string): string | undefined =>
    env[`OTEL_EXPORTER_OTLP_TRACES_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
  const file = (name: string): Buffer | undefined =>
    setting(name) ? readFileSync(setting(name) as string) : undefined;

  const protocolName = setting('PROTOCOL')?.toLowerCase() ?? 'http/protobuf';
  const protocol = PROTOCOLS.get(protocolName);
  if (!protocol) {
    throw new Error(`OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json, not "${protocolName}".`);
  }
  const address = setting('ENDPOINT') ?? 'http://localhost:4318';
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new Error('OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that begins with http:// or https://.');
  const url = new URL(address);
  if (!env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim()) url.pathname = url.pathname.replace(/\/?$/, '/v1/traces');
  const options = {
    method: 'POST',
    headers: { ...parseKeyPairsIntoRecord(setting('HEADERS')), 'content-type': protocol.type },
    ca: file('CERTIFICATE'),
    cert: file('CLIENT_CERTIFICATE'),
    key: file('CLIENT_KEY'),
  };

  const version = packageVersion();
  const origin = {
    instrumentationScope: { name: 'weir', version },
    resource: resourceFromAttributes({
      'service.name': 'weir',
      ...parseKeyPairsIntoRecord(env.OTEL_RESOURCE_ATTRIBUTES),
      ...(env.OTEL_SERVICE_NAME && { 'service.name': env.OTEL_SERVICE_NAME }),
    }),
  };
  return (spans, signal) =>
    new Promise((resolve, reject) => {
      const body = protocol.serializer.serializeRequest(spans.map((span) => ({ ...inSdkForm(span), ...origin })));
      (url.protocol === 'https:' ? https : http)
        .request(url, { ...options, signal }, (response) => {
          response.on('close', () => resolve(response.statusCode as number)).resume();
        })
        .on('error', reject)
        .end(body);
    });
}

const [INTERNAL, CLIENT] = [0, 2];
const [UNSET, ERROR] = [0, 2];

function inSdkForm(span: Span): Omit<SdkSpan, 'resource' | 'instrumentationScope'> {
  const { traceId, id, parent, name, start, end, error } = span;
  const attributes = Object.entries({ ...span.attributes, 'error.type': error?.type });
  return {
    name,
    kind: span.remote ? CLIENT : INTERNAL,
    spanContext: () => ({ traceId, spanId: id, traceFlags: 1 }),
    parentSpanContext: parent === undefined ? undefined : { traceId, spanId: parent, traceFlags: 1 },
    startTime: millisToHrTime(start),
    endTime: millisToHrTime(end),
    duration: millisToHrTime(end - start),
    status: error ? { code: ERROR, message: error.message } : { code: UNSET },
    // The SDK's type has no structured values; OTLP has, and the conventions ask for them.
    attributes: Object.fromEntries(attributes.filter(([, value]) => value !== undefined)) as SdkSpan['attributes'],
    links: [],
    events: [],
    ended: true,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}
