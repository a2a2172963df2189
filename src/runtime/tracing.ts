import { randomBytes } from 'node:crypto';
import { parseTraceParent } from '@opentelemetry/core';
import { messageOf } from '../base/errors.ts';
import type { Host, Sitting } from './host.ts';
import { SpanExporter } from './tracing-export.ts';
import { SpanBuilder, type Trace } from './tracing-spans.ts';

/** The host, with its run traced. Nothing that goes wrong with tracing reaches the run. */
export function traced(host: Host, waitLater?: (sent: Promise<void>) => void): Host {
  return async (sitting) => {
    const tracer = await startTracer(sitting).catch((error: unknown) => complain(messageOf(error)));
    if (!tracer) return host(sitting);
    const { watch } = sitting;
    const { spans, exporter } = tracer;
    const safely = (work: () => void): void => {
      try {
        work();
      } catch (error) {
        exporter.lose(messageOf(error));
      }
    };
    try {
      await host({
        ...sitting,
        watch: {
          ...watch,
          onEvent(event, view) {
            safely(() => spans.apply(event));
            watch.onEvent?.(event, view);
          },
        },
      });
    } finally {
      safely(() => spans.endOpen('interrupted'));
      const sent = exporter.close();
      if (waitLater) waitLater(sent);
      else await sent;
    }
  };
}

function complain(problem: string): undefined {
  process.stderr.write(`Traces were not sent: ${problem}\n`);
}

async function startTracer({ bench, log }: Sitting) {
  const { env, runId, spec, config } = bench;
  const exporter = new SpanExporter(env, complain);
  const history = await log.events();
  const sittings = history.filter(({ type }) => type === 'run_started').length;
  const trace = await log.exclusive<Trace, Trace>('trace', (cells) => {
    if (!cells.get('trace')) cells.set('trace', newTrace(env, sittings + 1));
    return cells.get('trace') as Trace;
  });
  if (!trace.sampled) return undefined;

  const content = /^(true|span_only|span_and_event)$/i.test(
    env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT?.trim() ?? '',
  );
  const spans = new SpanBuilder(
    { runId, spec, trace, content, providers: Object.keys(config.providers) },
    history,
    (span) => exporter.add(span),
  );
  if (content) {
    // Prompts and tool results are in steps, which no event carries and which are deleted as the run completes.
    const appendStep = log.appendStep.bind(log);
    log.appendStep = (step) => {
      spans.keep(step);
      appendStep(step);
    };
  }
  return { spans, exporter };
}

function newTrace(env: NodeJS.ProcessEnv, firstSitting: number): Trace {
  const parent = parseTraceParent(env.TRACEPARENT?.trim() ?? '');
  const sampler = env.OTEL_TRACES_SAMPLER?.trim().toLowerCase() || 'parentbased_always_on';
  const ratio = sampler.endsWith('traceidratio') ? Number(env.OTEL_TRACES_SAMPLER_ARG || 1) : 1;
  const sampled =
    parent && sampler.startsWith('parentbased')
      ? (parent.traceFlags & 1) === 1
      : !sampler.endsWith('always_off') && !(Math.random() >= ratio);
  return { id: parent?.traceId ?? randomBytes(16).toString('hex'), parent: parent?.spanId, firstSitting, sampled };
}
