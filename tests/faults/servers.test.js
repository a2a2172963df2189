import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { asker } from '../cli/flows.js';
import { until, WEIR } from '../support/command.js';
import { errand, RUN } from './errand.js';

/** A port in front of a server, which can go away with all its connections and come back. */
async function relayTo(url) {
  const sockets = new Set();
  const relay = createServer((socket) => {
    sockets.add(socket);
    pipeline(socket, connect(Number(new URL(url).port), '127.0.0.1'), socket, () => {});
  });
  const up = (port) => once(relay.listen(port, '127.0.0.1'), 'listening');
  const down = () => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  };
  await up(0);
  onTestFinished(down);
  const { port } = relay.address();
  return { url: `http://127.0.0.1:${port}/v1`, down, up: () => up(port) };
}

/** An errand whose model server dies at the first check. */
async function withDyingModel() {
  let died = false;
  const run = await errand({
    intercept(body) {
      if (died || asker(body) !== 'check') return false;
      relay.down();
      died = true;
      return true;
    },
  });
  const relay = await relayTo(run.weir.server.url);
  return { run, relay, running: run.weir.start([...RUN, '--base-url', relay.url]), died: () => died };
}

test('a model server that dies stops the run, which resumes when it is back', async () => {
  const { run, relay, running } = await withDyingModel();
  const { status, json } = await running.ended;
  expect(status).toBe(1);
  expect(json.error).toContain(new URL(relay.url).host);
  await relay.up();
  await run.finish();
});

test('a model server that restarts at once costs only the call in flight', async () => {
  const { run, relay, running, died } = await withDyingModel();
  await until(died);
  await relay.up();
  await run.expectWhole(await running.ended);
});

test('a model that hangs in mid-reply fails the run with the name of the limit, and a resume finishes it', async () => {
  let hanging = true;
  const intercept = (body, { response }) => {
    if (!hanging || asker(body) !== 'check') return false;
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(': thinking\n\n');
    return true;
  };
  const run = await errand({ intercept, limits: { model_idle_timeout: 1 } });
  const { status, json } = await run.weir.run(RUN);
  expect(status).toBe(1);
  expect(json.tasks.check.error).toContain('model_idle_timeout');
  hanging = false;
  await run.finish();
});

test.each(['dies', 'hangs'])(
  'an MCP child that %s after acting leaves the call in doubt, not repeated',
  async (fault) => {
    const run = await errand({ limits: { tool_timeout: 5 } });
    run.weir.write(fault, '');
    expect((await run.weir.run(RUN)).json).toMatchObject({ status: 'waiting', requests: [{ kind: 'in_doubt' }] });
    expect(run.sent()).toEqual(['first']);
    await run.finish();
  },
);

test('a run whose stdout and stderr lose their reader completes, and its result can be had again', async () => {
  const run = await errand();
  const { child, ended } = run.weir.start(RUN);
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await ended).status).toBe(0);
  await run.finish();
});

test('a run that starts with all three streams closed completes', async () => {
  const run = await errand();
  const closed = ['-c', 'exec "$@" <&- >&- 2>&-', 'sh', process.execPath, WEIR, ...RUN];
  expect((await run.weir.launch('sh', closed).ended).status).toBe(0);
  await run.finish();
});
