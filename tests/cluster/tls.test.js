import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporalSettings } from '../../src/cluster/temporal.ts';
import { commandLine } from '../support/command.js';
import { task, tempFolder } from '../support/runs.js';
import { newCluster, useServers } from './fixture.js';
import { program } from './servers.js';

const servers = useServers();
const KEY = 'the-key-of-the-namespace';

/** An authority, and one certificate from it that both ends use. */
function certificates() {
  const cwd = tempFolder({ 'openssl.cnf': '[req]\ndistinguished_name = name\n[name]\n' });
  const make = (name, ...more) => {
    const args = ['req', '-x509', '-config', 'openssl.cnf', '-newkey', 'rsa:2048', '-nodes', '-subj', `/CN=${name}`];
    execFileSync(program('openssl'), [...args, '-keyout', `${name}.key`, '-out', `${name}.pem`, ...more], {
      cwd,
      stdio: 'pipe',
    });
  };
  make('authority', '-addext', 'basicConstraints=critical,CA:TRUE');
  make('leaf', '-CA', 'authority.pem', '-CAkey', 'authority.key', '-addext', 'subjectAltName=DNS:temporal.test');
  return { ca: join(cwd, 'authority.pem'), cert: join(cwd, 'leaf.pem'), key: join(cwd, 'leaf.key') };
}

/** Stands in front of Temporal as a hosted one's door does: it demands a client certificate and an API key. */
async function startDoor(files) {
  const pems = Object.fromEntries(Object.entries(files).map(([name, path]) => [name, readFileSync(path)]));
  const upstream = connect(`http://${servers.temporal.address}`).on('error', () => {});
  const door = createSecureServer({ ...pems, requestCert: true });
  door.on('stream', (near, headers) => {
    near.on('error', () => {});
    if (headers.authorization !== `Bearer ${KEY}` || headers['temporal-namespace'] !== 'default') {
      const refusal = { 'grpc-status': '16', 'grpc-message': `Refused ${headers.authorization}` };
      return near.respond({ 'content-type': 'application/grpc', ...refusal }, { endStream: true });
    }
    const far = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => near.destroy());
    let trailers = {};
    far.on('trailers', (received) => {
      trailers = received;
    });
    far.on('response', (response) => {
      if (near.destroyed) return;
      const whole = 'grpc-status' in response;
      near.respond(response, { waitForTrailers: !whole, endStream: whole });
      if (!whole) far.pipe(near.on('wantTrailers', () => near.sendTrailers(trailers)));
    });
    near.on('close', () => far.destroy()).pipe(far);
  });
  await once(door.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    door.close();
    upstream.destroy();
  });
  return `127.0.0.1:${door.address().port}`;
}

test('the command and the worker reach Temporal with TLS, a client certificate and an API key', async () => {
  const files = certificates();
  const temporal = await startDoor(files);
  const env = {
    TEMPORAL_API_KEY: KEY,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: files.ca,
    TEMPORAL_TLS_CLIENT_CERT_PATH: files.cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: files.key,
  };
  const { addWorker, database } = await newCluster(servers, () => 'done');
  await addWorker('one', { temporal, env, deadAfter: '20s' });
  const weir = await commandLine({ env, files: { 'f.json': { kind: 'dag', name: 'test', tasks: [task('a')] } } });
  const run = (command, changes) =>
    weir.run([...command, '--temporal', temporal, '--database', database, '--json'], { env: changes });
  const flowRun = ['flow', 'run', 'f.json'];
  expect((await run(flowRun)).json.output).toBe('done');

  const mistakes = [{ TEMPORAL_API_KEY: 'a-mistyped-key' }, { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '' }];
  const refusals = await Promise.all(mistakes.flatMap((changes) => [run(flowRun, changes), run(['worker'], changes)]));
  for (const { json, stdout, stderr } of refusals) {
    expect(json.error).toContain(`Temporal at ${temporal}`);
    expect(stdout + stderr).not.toMatch(new RegExp(`a-mistyped-key|${KEY}`));
  }
});

test('an API key turns TLS on, unless that is turned off by name', () => {
  const tlsWith = (env) => temporalSettings('localhost:7233', env).tls;
  expect(tlsWith({})).toBe(false);
  expect(tlsWith({ TEMPORAL_API_KEY: KEY })).toEqual({});
  expect(tlsWith({ TEMPORAL_TLS: 'true' })).toEqual({});
  expect(tlsWith({ TEMPORAL_API_KEY: KEY, TEMPORAL_TLS: 'false' })).toBe(false);
  expect(() => tlsWith({ TEMPORAL_TLS: 'yes please' })).toThrow('true or false');
  expect(() => tlsWith({ TEMPORAL_TLS_CLIENT_CERT_DATA: 'text' })).toThrow('Set both');
});
