import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { SqliteJournal } from '../../src/journal/sqlite.ts';
import { PUBLIC } from '../../src/trust/label.ts';
import { tempFolder } from '../support/runs.js';

function openJournal() {
  const journal = new SqliteJournal(join(tempFolder(), 'weir.db'));
  onTestFinished(() => journal.close());
  return { journal, create: (id) => journal.create(id, { name: 'test', kind: 'dag' }, {}) };
}

const ended = (output, index = 0) => ({
  type: 'job_ended',
  job: `t${index}#1`,
  task: `t${index}`,
  record: { outcome: { status: 'completed' }, label: PUBLIC, output },
  at: index,
});

test('any outputs come back as they were, in rows of any size, while other runs write', async () => {
  const unit = fc.constantFrom('a', ' ', '\n', '"', '\\', '[', '7', 'é', '—', '😀', '\0', '\ud800', '\udc00', '\ufeff');
  const text = fc.tuple(fc.string({ unit, maxLength: 5 }), fc.constantFrom(1, 3000, 30_000));
  const output = fc.option(
    text.map(([part, times]) => part.repeat(times)),
    { nil: undefined },
  );
  const event = fc.oneof(output.map(ended), fc.record({ type: fc.constant('warning'), message: fc.string({ unit }) }));
  const groups = fc.array(fc.array(event, { maxLength: 6 }), { maxLength: 4 });
  const { journal, create } = openJournal();
  let runs = 0;
  const roundTrip = async (written) => {
    const id = `run-${runs++}`;
    const log = await create(id);
    for (const group of written) {
      for (const each of group) log.append(each);
      await nextTurn();
    }
    await log.release();
    expect((await journal.events(id)).events).toEqual(written.flat());
  };
  const property = fc.asyncProperty(groups, groups, async (...both) => void (await Promise.all(both.map(roundTrip))));
  await fc.assert(property, { seed: 5, numRuns: 100 });
});

test('a group of many long rows keeps its order', async () => {
  const { journal, create } = openJournal();
  const log = await create('wide');
  const events = Array.from({ length: 3500 }, (_, index) => ended(`output ${index} `.repeat(40), index));
  for (const event of events) log.append(event);
  await log.release();
  expect((await journal.events('wide')).events).toEqual(events);
});
