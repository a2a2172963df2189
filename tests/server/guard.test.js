import { describe, expect, it } from 'vitest';
import { readPage } from '../../src/server/page-files.ts';
import { startServer } from '../../src/server/server.ts';
import { task, tempFolder } from '../support/runs.js';
import { dag, PAGE, served } from './page-server.js';

const files = { 'a.json': dag([task('a')]) };

describe('the server', () => {
  it('gives no data and starts nothing without the token in a Bearer header', async () => {
    const { send, authorization, get } = await served(() => 'ok', { files });
    const token = authorization.slice('Bearer '.length);
    for (const headers of [
      {},
      { authorization: 'Bearer wrong' },
      { authorization: token },
      { cookie: `token=${token}` },
    ]) {
      expect((await send(`/api/runs?token=${token}`, { headers })).status).toBe(401);
      expect((await send('/api/runs', { headers, body: { flow: 'a.json' } })).status).toBe(401);
    }
    expect(await get('runs')).toEqual([]);
  });

  it('refuses another host name or origin, even with the token', async () => {
    const { send, authorization, origin } = await served([]);
    const statusWith = async (headers, path = '/api/runs') =>
      (await send(path, { headers: { authorization, ...headers } })).status;
    for (const host of ['site.example', 'localhost.example', '127.0.0.1.example:80']) {
      expect(await statusWith({ host })).toBe(403);
      expect(await statusWith({ host }, '/')).toBe(403);
    }
    for (const other of ['http://site.example', 'null', 'http://127.0.0.1:1'])
      expect(await statusWith({ origin: other })).toBe(403);
    expect(await statusWith({ origin })).toBe(200);
    expect(await statusWith({ host: 'localhost:9000', origin: 'http://localhost:9000' })).toBe(200);
  });

  it('serves the page under a policy that allows nothing remote or inline', async () => {
    const { send } = await served([]);
    const { text, headers } = await send('/', { headers: {} });
    expect(text).toBe(PAGE.html);
    expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|http/);
    expect((await send('/package.json')).status).toBe(404);
  });

  it('names the cause of a bad request', async () => {
    const { send, post } = await served([], { files });
    const refusal = async (response) => `${(await response).status} ${(await response).json.error}`;
    expect(await refusal(post('runs', '{'))).toMatch(/^400 The request is not JSON/);
    expect(await refusal(post('runs', { flow: 'a.json', allow: ['all'] }))).toMatch(/^400 .*allow\.0/);
    expect(await refusal(post('runs', { flow: 'a.json', params: { x: 1 } }))).toMatch(/^400 .*no parameter "x"/);
    expect(await refusal(post('runs', { flow: 'a.json', workspace: 'none' }))).toMatch(/^400 .*not a folder/);
    expect(await refusal(send('/api/runs?limit=-1'))).toMatch(/^400 .*limit/);
    expect(await refusal(send('/api/runs/none'))).toMatch(/^404 There is no run "none"/);
    expect(await refusal(post('runs/none/cancel'))).toMatch(/^404/);
  });

  it('refuses a body over 16 MB from its stated length', async () => {
    const { send, authorization } = await served([]);
    const headers = { authorization, 'content-length': 17 * 2 ** 20 };
    expect((await send('/api/runs', { headers, body: '{' })).status).toBe(413);
  });

  it('says so when its port is taken, or the page was not built', async () => {
    const { runner, origin } = await served([]);
    const port = Number(new URL(origin).port);
    await expect(startServer({ runner, port, page: PAGE })).rejects.toThrow(/Cannot listen on port.*--port/);
    await expect(readPage(tempFolder())).rejects.toThrow(/npm run build/);
  });
});
