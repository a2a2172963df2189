import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { openCluster } from '../../src/cluster/index.ts';
import { startMcpServer } from '../support/mcp-server.js';
import { startModelServer } from '../support/model-server.js';
import { setUp, task, taskOf, tempFolder } from '../support/runs.js';
import { startPostgres, startTemporal, startWorker } from './servers.js';

export const until = (condition) => vi.waitUntil(condition, { timeout: 180_000, interval: 50 });

export const never = () => new Promise(() => {});

/** The tasks `t0`, `t1` and so on. */
export const numbered = (count, fields) => Array.from({ length: count }, (_task, index) => task(`t${index}`, fields));

/** PostgreSQL and Temporal, for the tests of one file. */
export function useServers({ temporal = true } = {}) {
  const servers = {};
  beforeAll(async () => {
    servers.postgres = await startPostgres();
    if (temporal) servers.temporal = await startTemporal();
  });
  afterAll(() => Promise.all([servers.postgres?.stop(), servers.temporal?.stop()]));
  return servers;
}

/**
 * An HTTP model that tells its callers apart by their keys. `script` gets each call: `{ task, messages, prompt, results,
 * model, maxTokens, caller }`. `calls` has them all, and `peak` is the most that were ever in flight.
 */
export async function startModel(script) {
  const model = { calls: [], peak: 0 };
  const inFlight = new Set();
  const server = await startModelServer(
    async ({ messages, model: name, max_tokens: maxTokens }, { request, response }) => {
      const prompt = messages.map(({ content }) => content ?? '').join('\n\n');
      const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
      const caller = request.headers.authorization?.replace('Bearer key-of-', '');
      const call = {
        task: taskOf({ prompt }),
        messages,
        prompt,
        results,
        model: name,
        maxTokens,
        caller,
        dropped: false,
      };
      response.on('close', () => {
        inFlight.delete(call);
        call.dropped = !response.writableFinished;
      });
      model.calls.push(call);
      model.peak = Math.max(model.peak, inFlight.add(call).size);
      try {
        return await script(call);
      } finally {
        inFlight.delete(call);
      }
    },
  );
  /** The config of a caller with this as its default model. */
  const configFor = (caller, { models, ...more } = {}, concurrency = 64) => ({
    providers: { test: { type: 'openai-compatible', base_url: server.url, api_key: `key-of-${caller}`, concurrency } },
    models: { default: 'test/test-model', ...models },
    ...more,
  });
  return Object.assign(model, { url: server.url, close: server.close, configFor });
}

/** An MCP server whose one tool has a side effect. */
export async function startShop(send = ({ id }) => `sent ${id}`) {
  const parameters = { type: 'object', properties: { id: { type: 'string' } } };
  const shop = await startMcpServer({ tools: { send: { run: send, parameters } } });
  onTestFinished(shop.close);
  const config = { mcp_servers: { shop: { url: shop.url, clearance: 'sensitive' } } };
  return { config, sent: () => shop.calls.map(({ args }) => args.id).sort() };
}

/** A database, a model and a runner that sends runs to workers, for one test. It has no worker until `addWorker`. */
export async function newCluster(servers, script, { files, config, database: given, ...options } = {}) {
  const [database, model] = await Promise.all([given ?? servers.postgres.newDatabase(), startModel(script)]);
  onTestFinished(model.close);
  const temporal = servers.temporal.address;
  const { journal, host, close } = await openCluster({ database, temporal, env: {} });
  onTestFinished(close);
  const workspace = tempFolder(files);
  return {
    ...setUp([], {
      journal,
      host,
      workspace,
      config: model.configFor('here', config),
      named: { default: undefined },
      ...options,
    }),
    database,
    temporal,
    model,
    journal,
    async addWorker(
      name,
      { more = config, args = ['--workspace', workspace], deadAfter = '6s', jobs = 64, ...rest } = {},
    ) {
      const settings = { temporal, database, config: model.configFor(name, more), ...rest };
      const worker = await startWorker({
        ...settings,
        args: [...args, '--dead-after', deadAfter, '--jobs', String(jobs)],
      });
      onTestFinished(worker.close);
      return worker;
    },
  };
}
