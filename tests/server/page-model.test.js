import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { visible } from '../../ui/src/model/format.ts';
import { groupTasks } from '../../ui/src/model/grouping.ts';
import { draw } from '../../ui/src/model/layout.ts';
import { Story } from '../../ui/src/model/story.ts';
import { latch, setUp, task, taskOf } from '../support/runs.js';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const shape = (id, dependsOn = [], parent = undefined) => ({ id, dependsOn, parent });

function picture(tasks, opened) {
  const { boxes, links } = groupTasks(tasks, opened);
  const titles = new Map(boxes.map(({ id, title }) => [id, title]));
  return links.map(({ from, to }) => `${titles.get(from)} > ${titles.get(to)}`).sort();
}

describe('grouping tasks', () => {
  it('puts a planner’s tasks between it and what follows it', () => {
    const tasks = [shape('plan'), shape('end', ['plan']), shape('x', ['plan'], 'plan'), shape('y', ['x'], 'plan')];
    expect(picture(tasks)).toEqual(['plan > x', 'x > y', 'y > end']);
  });

  it('makes one box of a swarm, and takes a small one apart when asked', () => {
    const swarm = (count) => [
      shape('each'),
      shape('end', ['each']),
      ...many(count, (i) => shape(`each[${i}]`, [], 'each')),
    ];
    expect(picture(swarm(10_000))).toEqual(['each > each[…]', 'each[…] > end']);
    expect(picture(swarm(12), new Set([groupTasks(swarm(12)).boxOf.get('each[0]').id]))).toHaveLength(24);
  });

  it('cuts a chain of 10,000 into a few bands', () => {
    expect(picture(many(10_000, (i) => shape(`t${i}`, i > 0 ? [`t${i - 1}`] : [])))).toHaveLength(7);
  });

  it('gives any run few boxes, each task in one, that can be laid out with every arrow pointing on', () => {
    const needs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 300, size: 'max' });
    const check = (lists) => {
      const tasks = lists.map((list, i) => shape(`t${i}`, i > 0 ? list.map((need) => `t${need % i}`) : []));
      const { boxes, links } = groupTasks(tasks);
      expect(boxes.length).toBeLessThanOrEqual(60);
      expect(boxes.flatMap(({ members }) => members).sort()).toEqual(tasks.map(({ id }) => id).sort());
      const place = (id) => boxes.findIndex((box) => box.id === id);
      const edges = links.map(({ from, to }) => ({ from: place(from), to: place(to), label: 0 }));
      const drawing = draw({ nodes: boxes.map(() => ({ width: 10, height: 10 })), edges }, { width: 1e6, height: 1e6 });
      for (const { from, to } of edges) expect(drawing.nodes[to].y).toBeGreaterThan(drawing.nodes[from].y);
    };
    fc.assert(fc.property(needs, check), { seed: 6, numRuns: 15 });
  });

  it('draws any loops and handoffs with finite lines', () => {
    const edge = fc.record({ from: fc.nat(5), to: fc.nat(5), label: fc.constantFrom(0, 60, 170) });
    const check = (edges, height) => {
      const drawing = draw({ nodes: many(6, () => ({ width: 184, height: 72 })), edges }, { width: 900, height });
      expect(JSON.stringify(drawing)).not.toMatch(/NaN|null|undefined/);
    };
    const edges = fc.uniqueArray(edge, { selector: ({ from, to }) => `${from} ${to}`, size: 'medium' });
    fc.assert(fc.property(edges, fc.constantFrom(200, 900), check), { seed: 6, numRuns: 60 });
  });
});

describe('the critical path', () => {
  async function pathOf(tasks, script, slow, after) {
    const released = latch();
    const { run, runner } = setUp(async (request) => {
      if (taskOf(request) === slow) await released;
      return script(taskOf(request));
    });
    const onEvent = (event) => event.task === after && event.status === 'completed' && released.open();
    await run(tasks, { runId: 'r', onEvent });
    const story = new Story({ briefs: [] });
    story.apply({ ...(await (await runner.runs.journal()).events('r')), state: { status: 'completed' } });
    const critical = story.timeline.criticalPath();
    return story.timeline.spans.filter((span) => critical.has(span)).map((span) => span.task);
  }

  it('goes through the input that came last, and through each round of a loop', async () => {
    const back_edges = [{ target: 'end', condition: 'always', max_iterations: 1 }];
    const tasks = [task('slow'), task('quick'), task('end', { depends_on: ['slow', 'quick'], back_edges })];
    expect(await pathOf(tasks, () => 'ok', 'slow', 'quick')).toEqual(['slow', 'end', 'end']);
  });

  it('goes through the slowest item of a list', async () => {
    const tasks = [
      task('each', { for_each: '["x", "y"]', mandate: 'do:{{ item }}' }),
      task('end', { depends_on: ['each'] }),
    ];
    expect(await pathOf(tasks, () => 'ok', 'x', 'each[1]')).toEqual(['each', 'each[0]', 'end']);
  });
});

it('spells out invisible and reordering characters, and leaves other text alone', () => {
  expect(visible('a\u202Eb\u200B\u{E0041}\n\tcafé')).toBe('a\\u{202e}b\\u{200b}\\u{e0041}\n\tcafé');
});
