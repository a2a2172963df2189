import { expect, test } from 'vitest';
import { commandLine } from '../support/command.js';

const files = { 'one.yaml': { name: 'one', tasks: [{ id: 'a', specialist: 'analyst', mandate: 'Say hello.' }] } };

test('the result goes to stdout and progress to stderr', async () => {
  const weir = await commandLine({ files, model: () => 'Hello.' });
  const { status, stdout, stderr } = await weir.run(['flow', 'run', 'one.yaml']);
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'Hello.\n' });
  expect(stderr).toMatch(/completed: a/);
});
