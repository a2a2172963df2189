import { linkSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isCredentialFile, readWorkspaceText } from '../../src/tools/workspace.ts';
import { tempFolder } from '../support/runs.js';
import { PRIVATE_KEY, toolsAt, workspaceWith } from './workspace-fixture.js';

test('credential files are known by their paths, and their harmless neighbours are not', () => {
  const secret =
    '.env a/.env.local .ENV prod.env .env~ .npmrc .netrc id_rsa id_rsa.bak k/server.pem tls.key .aws/credentials .kube/config .docker/config.json terraform.tfstate service-account.json';
  const plain =
    '.env.example .env.local.sample example.env env.js id_rsa.pub cacert.pem keys.ts credentials.py .docker/Dockerfile .environment.md';
  expect(secret.split(' ').filter((path) => !isCredentialFile(path))).toEqual([]);
  expect(plain.split(' ').filter(isCredentialFile)).toEqual([]);
});

function disguisedSecrets() {
  const root = tempFolder({
    '.env': 'A=hunter2',
    'conf/live.txt': 'B=hunter2',
    deploy: PRIVATE_KEY,
    'app-1234.json': JSON.stringify({ type: 'service_account', private_key: PRIVATE_KEY }, null, 2),
    'weir.yaml': 'api_key: hunter2',
    'cert.pem': `-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n${PRIVATE_KEY}`,
    'cloud/credentials': 'hunter2',
    'main.js': 'use(hunter)',
  });
  symlinkSync('cloud', join(root, '.aws'));
  symlinkSync('.env', join(root, 'soft'));
  linkSync(join(root, '.env'), join(root, 'hard'));
  symlinkSync('conf/live.txt', join(root, '.env.production'));
  return toolsAt(root, { secretPaths: [join(root, 'weir.yaml')] });
}

test.each([
  '.env',
  'soft',
  'hard',
  '.env.production',
  'conf/live.txt',
  'deploy',
  'cert.pem',
  'cloud/credentials',
  'app-1234.json',
  'weir.yaml',
])('%s is refused by every tool, and is secret for an agent that is cleared', async (path) => {
  const { call, read } = disguisedSecrets();
  for (const [name, args] of [
    ['file_read', {}],
    ['file_grep', { pattern: 'hunter2' }],
    ['file_write', { content: '' }],
    ['file_edit', { old_string: 'hunter2', new_string: '' }],
  ]) {
    const refused = await call(name, { path, ...args });
    expect(refused).toEqual({ error: 'refused', text: expect.stringContaining('raise "clearance"') });
  }
  expect(read(path)).toContain('hunter2');
  const secret = { text: expect.stringContaining('hunter2'), label: { confidentiality: 'secret' } };
  expect(await call('file_read', { path }, { clearance: 'secret' })).toMatchObject(secret);
  expect(await call('file_grep', { path, pattern: 'hunter2' }, { clearance: 'secret' })).toMatchObject(secret);
});

test('a search or an edit answers the same whether or not its guess at a secret is right', async () => {
  const { call } = disguisedSecrets();
  const guess = (text) =>
    Promise.all([
      call('file_grep', { pattern: text }),
      call('file_grep', { pattern: `use|${text}`, offset: 2 }),
      call('file_edit', { path: '.env', old_string: text, new_string: 'x' }),
    ]);
  expect(await guess('hunter2')).toEqual(await guess('hunter3'));
  expect(await call('file_grep', { pattern: 'hunter' })).toMatchObject({
    text: 'main.js:1: use(hunter)',
    label: { confidentiality: 'sensitive' },
  });
});

test('a credential file that is renamed during a run stays secret', async () => {
  const { call, root } = workspaceWith({ '.env': 'A=hunter2', a: '' });
  await call('file_read', { path: 'a' });
  renameSync(join(root, '.env'), join(root, 'notes.txt'));
  expect(await call('file_read', { path: 'notes.txt' })).toMatchObject({ error: 'refused' });
});

test('source code with a key in it can be audited', async () => {
  const { call } = workspaceWith({ 'a.js': `const key = \`${PRIVATE_KEY}\`;` });
  expect((await call('file_read', { path: 'a.js' })).text).toContain('PRIVATE KEY');
});

test('text for a prompt carries the label of its file', async () => {
  const { root } = disguisedSecrets();
  expect(await readWorkspaceText(root, 'main.js')).toMatchObject({
    text: 'use(hunter)',
    label: { confidentiality: 'sensitive' },
  });
  expect(await readWorkspaceText(root, 'hard')).toMatchObject({ label: { confidentiality: 'secret' } });
});

test("in a workspace that is Weir's own folder, the config and the journal stay secret and the rest does not", async () => {
  const root = tempFolder({
    'config.yaml': 'hunter2',
    'weir.db-wal': 'hunter2',
    'insights/a.db': 'hunter2',
    'flow.yaml': 'hunter',
  });
  const { call } = toolsAt(root, { secretPaths: [root] });
  expect((await call('file_grep', { pattern: 'hunter' })).text).toBe('flow.yaml:1: hunter');
  expect(await call('file_read', { path: 'config.yaml' })).toMatchObject({ error: 'refused' });
});
