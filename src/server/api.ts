import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { streamSSE } from 'hono/streaming';
import type { z } from 'zod';
import { messageOf, WeirError } from '../base/errors.ts';
import { deliverableOf } from './deliverable.ts';
import type { Desk } from './desk.ts';
import { flowForm, offeredFlows } from './offered-flows.ts';
import type { PageFiles } from './page-files.ts';
import { htmlReport } from './report.ts';
import * as requests from './requests.ts';
import { listedRun, runDetail } from './run-detail.ts';
import type { FlowList } from './shapes.ts';
import { updates } from './updates.ts';

const MOST_MEGABYTES = 16;

async function body<Schema extends z.ZodType>(context: Context, schema: Schema): Promise<z.output<Schema>> {
  let value: unknown;
  try {
    value = JSON.parse((await context.req.text()) || '{}');
  } catch (error) {
    throw new WeirError('input', `The request is not JSON: ${messageOf(error)}`);
  }
  return requests.read(schema, value);
}

/** The routes under /api. */
export function api(desk: Desk, page: PageFiles): Hono {
  const { runs, journal, folder } = desk;
  const app = new Hono();
  const tooLarge = { error: `A request may hold at most ${MOST_MEGABYTES} MB.` };
  app.use(bodyLimit({ maxSize: MOST_MEGABYTES * 2 ** 20, onError: (c) => c.json(tooLarge, 413) }));

  app.get('/flows', async (c) => c.json({ folder, flows: await offeredFlows(folder) } satisfies FlowList));
  app.get('/flow', async (c) => {
    const { flow } = requests.read(requests.flowForm, c.req.query());
    return c.json(await flowForm(folder, flow, desk.runner()));
  });
  app.get('/runs', async (c) => {
    return c.json((await runs.list(requests.read(requests.runList, c.req.query()))).map(listedRun));
  });
  app.post('/runs', async (c) => c.json({ id: await desk.startFlow(await body(c, requests.flowStart)) }, 201));
  app.post('/requests', async (c) =>
    c.json({ id: await desk.startRequest(await body(c, requests.requestStart)) }, 201),
  );

  app.use('/runs/:id/*', async (c, next) => {
    try {
      await journal.summary(c.req.param('id'));
    } catch (error) {
      if (error instanceof WeirError && error.code === 'input') return c.json({ error: error.message }, 404);
      throw error;
    }
    return next();
  });
  app.get('/runs/:id', async (c) => c.json(await runs.result(c.req.param('id'))));
  app.get('/runs/:id/detail', async (c) => {
    const id = c.req.param('id');
    return c.json(runDetail(await journal.summary(id), await journal.spec(id)));
  });
  app.get('/runs/:id/events', (c) => {
    const { after } = requests.read(requests.stream, { after: c.req.header('last-event-id') ?? c.req.query('after') });
    return streamSSE(c, async (stream) => {
      try {
        for await (const { cursor, update } of updates(journal, c.req.param('id'), after, c.req.raw.signal))
          await stream.writeSSE({ id: String(cursor), data: JSON.stringify(update) });
      } catch (error) {
        await stream.writeSSE({ event: 'error', data: JSON.stringify({ error: messageOf(error) }) });
      }
    });
  });
  app.get('/runs/:id/transcript', async (c) => {
    return c.json(await runs.transcript(c.req.param('id'), requests.read(requests.transcript, c.req.query()).task));
  });
  app.get('/runs/:id/deliverable', async (c) => c.json((await deliverableOf(runs, c.req.param('id'))) ?? null));
  app.get('/runs/:id/report', async (c) => c.json(await htmlReport(runs, c.req.param('id'), page)));

  app.post('/runs/:id/answer', async (c) => {
    const id = c.req.param('id');
    await desk.answer(id, await body(c, requests.answer));
    return c.json({ id });
  });
  app.post('/runs/:id/cancel', async (c) => c.json({ id: (await runs.cancel(c.req.param('id'))).run_id }));
  app.post('/runs/:id/resume', async (c) => {
    return c.json({ id: await desk.resume(c.req.param('id'), await body(c, requests.settings)) });
  });
  app.post('/runs/:id/rerun', async (c) => {
    return c.json({ id: await desk.rerun(c.req.param('id'), await body(c, requests.rerun)) }, 201);
  });
  app.post('/runs/:id/reply', async (c) => {
    return c.json({ id: await desk.reply(c.req.param('id'), (await body(c, requests.reply)).text) }, 201);
  });
  return app;
}
