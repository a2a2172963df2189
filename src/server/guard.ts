import { timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { digest } from '../base/text.ts';

const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'Cache-Control': 'no-store',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

/** Refuses a request made under another host name, or by another site's page. Any port will do, for a tunnel's sake. */
export const sameOriginOnly: MiddlewareHandler = async (context, next) => {
  for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
  const { host = '', origin } = context.req.header();
  if (!LOOPBACK_HOST.test(host)) return context.json({ error: 'Weir answers only at 127.0.0.1 or localhost.' }, 403);
  if (origin !== undefined && origin !== `http://${host}`) {
    return context.json({ error: 'Weir answers only its own page.' }, 403);
  }
  return next();
};

/** The token travels in a header, since a browser would send a cookie to every other port of this host too. */
export function needsToken(token: string): MiddlewareHandler {
  const expected = Buffer.from(digest(token));
  return async (context, next) => {
    const given = /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
    if (timingSafeEqual(Buffer.from(digest(given)), expected)) return next();
    const error = 'The token is missing or wrong. Open the link that "weir ui" printed.';
    return context.json({ error }, 401, { 'WWW-Authenticate': 'Bearer' });
  };
}
