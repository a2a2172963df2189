import { request } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { onTestFinished, vi } from 'vitest';
import { startServer } from '../../src/server/server.ts';
import { setUp } from '../support/runs.js';

export const PAGE = { html: '<p>page</p>', script: 'document.title = "</script>"', style: 'p{}' };

export const dag = (tasks, more) => JSON.stringify({ kind: 'dag', name: 'test', tasks, ...more });

/** `setUp`, with a server on its journal and its workspace. */
export async function served(script, options) {
  const rig = setUp(script, options);
  const server = await startServer({ runner: rig.runner, folder: rig.workspace, page: PAGE });
  onTestFinished(() => server.close());
  const { origin, searchParams } = new URL(server.url);
  const authorization = `Bearer ${searchParams.get('token')}`;

  /** Through node:http, since fetch lets no caller set Host. */
  const open = (path, { body, headers = { authorization } } = {}) =>
    new Promise((resolve, reject) => {
      const method = body === undefined ? 'GET' : 'POST';
      request(origin + path, { method, headers }, resolve)
        .on('error', reject)
        .end(typeof body === 'object' ? JSON.stringify(body) : body);
    });
  const send = async (path, given) => {
    const response = await open(path, given);
    const text = await readText(response);
    const json = response.headers['content-type'].includes('json') ? JSON.parse(text) : undefined;
    return { status: response.statusCode, headers: response.headers, text, json };
  };
  const get = async (path) => (await send(`/api/${path}`)).json;
  return {
    ...rig,
    server,
    origin,
    authorization,
    send,
    get,
    post: (path, body = {}) => send(`/api/${path}`, { body }),
    reaches: (id, status) =>
      vi.waitUntil(async () => (await get(`runs/${id}`)).status === status && get(`runs/${id}`), { timeout: 60_000 }),
    /** The updates of a run's stream, until it ends or `enough` says so. */
    async follow(id, after, enough = () => false) {
      const updates = [];
      const parser = createParser({ onEvent: ({ id: cursor, data }) => updates.push({ cursor, ...JSON.parse(data) }) });
      const response = await open(`/api/runs/${id}/events?after=${after}`);
      for await (const text of response.setEncoding('utf8')) {
        parser.feed(text);
        if (updates.length > 0 && enough(updates)) break;
      }
      return updates;
    },
  };
}
