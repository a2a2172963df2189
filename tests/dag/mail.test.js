import { expect, test } from 'vitest';
import { call, setUp, task, taskOf } from '../support/runs.js';

/** What "sender" is told when it posts to `target`, once `others` have ended. */
async function posting(target, others) {
  const { run } = setUp((request) =>
    taskOf(request) === 'sender' ? (request.results[0] ?? call('mesh_post', { target, message: 'hello' })) : 'done',
  );
  const sender = task('sender', { tools: ['mesh_post'], depends_on: others.map(({ id }) => id) });
  const later = task('later', { depends_on: 'sender', tools: ['mesh_recv'] });
  return (await run({ mailbox_capacity: 4, tasks: [...others, sender, later] })).tasks.sender.output;
}

test('the sender is told when the receiver has already ended', async () => {
  expect(await posting('later', [task('early')])).toBe('Delivered to later.');
  expect(await posting('early', [task('early')])).toMatch(/"early" has already ended/);
});

test('mail to a for_each task is turned back, with the address of an item', async () => {
  expect(await posting('each', [task('each', { for_each: '[1, 2]' })])).toMatch(/Not delivered.*"each\[0\]"/);
});

test('mail to a task that has ended is read when a loop runs it again', async () => {
  const { run } = setUp((request) => {
    const post = call('mesh_post', { target: 'write', message: 'shorter' });
    return request.results[0] ?? (taskOf(request) === 'write' ? call('mesh_recv') : post);
  });
  const back_edges = [{ target: 'write', condition: 'always', max_iterations: 1 }];
  const tasks = [
    task('write', { tools: ['mesh_recv'] }),
    task('check', { tools: ['mesh_post'], depends_on: 'write', back_edges }),
  ];
  expect((await run({ mailbox_capacity: 4, tasks })).tasks.write.output).toBe('From check:\nshorter');
});
