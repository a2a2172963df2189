import { expect, test } from 'vitest';
import { startCollector } from '../support/collector.js';
import { task } from '../support/runs.js';
import { newCluster, useServers } from './fixture.js';

const servers = useServers();

test('a run on workers is traced by the process that follows it, in one trace across a resume', async () => {
  const collector = await startCollector();
  const { run, runner, addWorker } = await newCluster(servers, () => 'ok', { env: collector.env });
  await addWorker('one');
  const { run_id } = await run([task('a'), task('b', { depends_on: ['a'], approval_required: true })]);
  await runner.runs.answer(run_id, true);
  expect((await runner.resume(run_id)).status).toBe('completed');

  expect(collector.paths().filter((path) => path.includes('chat'))).toEqual([
    expect.stringMatching(/^invoke_workflow test > invoke_agent a > chat/),
    expect.stringMatching(/^invoke_workflow test > invoke_workflow test > invoke_agent b > chat/),
  ]);
});
