import { WeirError } from '../base/errors.ts';
import { isRecord } from '../base/json.ts';
import { excerpt, nearest } from '../base/text.ts';
import { parseJson } from './fields.ts';
import { ModelError } from './types.ts';

/** The same request may succeed later. */
export class TransientError extends ModelError {
  /** @param busy Set when the whole endpoint is overloaded, with the wait that it asked for, if any. */
  constructor(
    message: string,
    readonly busy?: { waitMs?: number },
  ) {
    super(message);
  }
}

/** The server objects to this request, and `detail` may say to which part. */
export class RefusedError extends ModelError {
  constructor(
    message: string,
    readonly detail: string,
  ) {
    super(message);
  }
}

/** The model takes no `tools`, so they have to be described in the prompt. */
export class NoToolsError extends ModelError {}

export class UnreachableError extends WeirError {
  constructor(origin: string, why: string) {
    const fix = /CERT|UNABLE_TO_VERIFY/.test(why)
      ? 'Its certificate is not trusted. If a private authority signed it, name that in NODE_EXTRA_CA_CERTS.'
      : 'Start it, or check its URL.';
    super('setup', `Cannot reach the model server at ${origin} (${why}). ${fix}`);
  }
}

/** A server, as errors speak of it. */
export interface Peer {
  /** Its URL, with no credentials. */
  label: string;
  /** Text that must never appear in an error. */
  secrets: string[];
  keySetting: string;
}

/** An error from a server: a status other than 2xx, or an error inside a body that came with 200. */
export interface Failure {
  status: number;
  /** The body, as text or parsed. */
  body: unknown;
  headers?: Record<string, string | string[] | undefined>;
}

const OVERFLOW = new RegExp(
  [
    'maximum context length', // OpenAI, vLLM, OpenRouter, Mistral
    'context[_ ]length[_ ]exceeded',
    'exceeds? (the )?(available |model.s )?(maximum )?context', // llama-server, Ollama, OpenAI, Anthropic
    '(prompt|input) (is )?too long', // Anthropic, Bedrock
    'exceeds the maximum number of tokens', // Google
    'maximum prompt length', // xAI
    'reduce the length of the messages', // Groq
    'greater than the context length|context length of only', // LM Studio
    'longer than the maximum model length', // vLLM
  ].join('|'),
  'i',
);
const WINDOW_SIZE =
  /(?:"n_ctx":|context (?:length|size)(?: is| of only)? \(?|tokens > |tokens allowed \(?|prompt length is |model length of )(\d+)/i;
const PROMPT_SIZE =
  /(?:"n_prompt_tokens":|resulted in |you requested (?:about )?|request (?:has |contains |\()|too long: |token count \()(\d+)/i;
const BAD_KEY = /token is invalid|api.key (is )?(not valid|invalid|expired)|(invalid|incorrect) (x-)?api.key/i;
const NO_CREDIT = /insufficient_quota|credit balance is too low/i;
const NO_MODEL =
  /model_not_found|model\b.{0,120}\b(not found|does not exist|no longer available)|(unknown|invalid|unsupported|no such) model/i;
const NO_TOOLS =
  /does not support (tools|tool|function)|(tools?|tool (use|calling)|function calling) (is |are )?not (supported|enabled)|requires --(jinja|enable-auto-tool-choice)|support tool use/i;

/** Sorts a server's error by who must act. `list` is asked for the server's models when this one is unknown. */
export async function classify(
  failure: Failure,
  peer: Peer,
  model: string,
  list?: () => Promise<string[]>,
): Promise<Error> {
  const { status } = failure;
  const whole = redact(typeof failure.body === 'string' ? failure.body : JSON.stringify(failure.body), peer);
  const detail = excerpt(redact(wording(failure.body), peer), 400);
  const said = `${peer.label} answered ${status}${detail ? `: ${detail}` : ''}`;

  if (status === 402 || (status < 500 && NO_CREDIT.test(whole))) {
    return new WeirError('setup', `The account is out of credit; add some, or choose another model. ${said}`);
  }
  if (status === 401 || status === 403 || (status === 400 && BAD_KEY.test(detail))) {
    return new WeirError('setup', `The key is missing or was refused. Check ${peer.keySetting}. ${said}`);
  }
  if (status !== 429 && (status === 413 || OVERFLOW.test(whole))) {
    const size = (pattern: RegExp) => Number(pattern.exec(whole)?.[1]) || undefined;
    return new ModelError(`The prompt does not fit ${model}. ${said}`, {
      window: size(WINDOW_SIZE),
      prompt: size(PROMPT_SIZE),
    });
  }
  if (NO_TOOLS.test(detail)) return new NoToolsError(said);
  if (status === 404 || status === 405 || (status < 429 && NO_MODEL.test(whole))) {
    const known = (await list?.().catch(() => undefined)) ?? [];
    return known.length > 0 && !known.includes(model)
      ? new WeirError('setup', unknownModel(model, peer.label, known))
      : new WeirError('setup', `Check the server's URL and the model's name, "${model}". ${said}`);
  }
  const waitMs = retryAfter(failure.headers ?? {});
  if ([429, 503, 529].includes(status) || (status >= 500 && waitMs !== undefined)) {
    return new TransientError(said, { waitMs });
  }
  // llama-server answers 500 to a schema that it cannot turn into a grammar.
  if (status === 408 || (status >= 500 && !/grammar|schema/i.test(detail))) return new TransientError(said);
  return new RefusedError(said, whole);
}

export function unknownModel(model: string, where: string, known: string[]): string {
  const guess = nearest(model, known);
  const more = known.length > 30 ? ` and ${known.length - 30} more` : '';
  return (
    `There is no model "${model}" at ${where}.${guess ? ` Did you mean "${guess}"?` : ''} ` +
    (known.length > 0 ? `It has ${known.slice(0, 30).join(', ')}${more}. Choose one with --model.` : 'It has none.')
  );
}

/** The failure that a body reports although its HTTP status was 200, if it reports one. */
export function failureIn(body: Record<string, unknown>): Failure | undefined {
  const { error } = body;
  const code = Number(isRecord(error) ? (error.status ?? error.code) : (body.status ?? body.code));
  const status = code >= 400 && code < 600 ? code : undefined;
  return error || status ? { status: status ?? 500, body } : undefined;
}

export function redact(text: string, { secrets }: Peer): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text);
}

function wording(body: unknown): string {
  const value = typeof body === 'string' ? (parseJson(body) ?? body) : body;
  if (typeof value === 'string') return value;
  const inner = isRecord(value) ? (value.error ?? value.response ?? value.message ?? value.detail) : undefined;
  return inner ? wording(inner) : JSON.stringify(value);
}

function retryAfter(headers: NonNullable<Failure['headers']>): number | undefined {
  const after = String(headers['retry-after'] ?? '');
  const readings = [
    Number.parseFloat(String(headers['retry-after-ms'])),
    after === '' ? Number.NaN : Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const waitMs = readings.find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.max(0, waitMs);
}
