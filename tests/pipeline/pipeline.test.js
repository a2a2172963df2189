import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { checkWorkflow } from '../../src/builder/check.ts';
import { makeConfig } from '../../src/config/load.ts';
import { checkFlow } from '../../src/flow/load.ts';
import { envelopeSchema } from '../../src/pipeline/envelope-schema.ts';
import { WorkflowPipeline } from '../../src/pipeline/pipeline.ts';
import { deliverableFile, renderEnvelope } from '../../src/pipeline/render.ts';
import { scriptedModel } from '../../src/testing.ts';
import { labelFrom } from '../../src/trust/label.ts';
import { tempFolder } from '../support/runs.js';
import { outline, scores, stageOf, stageReplies } from './stages.js';

const published = JSON.parse(readFileSync(new URL('../../schemas/envelope.schema.json', import.meta.url), 'utf8'));
const fitsSchema = new Ajv().compile(published);

/** Every envelope that a test gets is held to the published schema. */
function rig(replies, { settings, env = {}, config, home = tempFolder(), ...options } = {}) {
  const reply = stageReplies(replies);
  const model = scriptedModel(({ messages }) => reply(messages[0].text, messages.at(-1).text), settings);
  const pipeline = new WorkflowPipeline({ model, home, env, config: makeConfig(config, env), ...options });
  onTestFinished(() => pipeline.close());
  const checked = (envelope) => {
    expect(fitsSchema(envelope), JSON.stringify(fitsSchema.errors)).toBe(true);
    return envelope;
  };
  const stages = () => model.requests.map(({ messages }) => stageOf(messages[0].text));
  return {
    home,
    stages,
    prompts: (stage) => model.requests.filter((_, index) => stages()[index] === stage).map(({ prompt }) => prompt),
    run: async (request, given) => checked(await pipeline.run(request, given)),
    resume: async (id) => checked(await pipeline.resume(id)),
  };
}

const GENERATE = { mode: 'generate', skipNavigator: true };

// `vitest --update` writes the file afresh.
it('publishes the schema that the code uses', async () => {
  const text = `${JSON.stringify(z.toJSONSchema(envelopeSchema, { target: 'draft-7' }), null, 2)}\n`;
  await expect(text).toMatchFileSnapshot('../../schemas/envelope.schema.json');
});

describe('generating a workflow', () => {
  it('goes through the stages as tasks, with hints, and passes a valid workflow', async () => {
    const { run, stages, prompts } = rig({}, { config: { models: { 'builder-light': 'asksage/gpt-gov' } } });
    let view;
    const envelope = await run('Route support tickets by category', {
      mode: 'generate',
      onStart: (started) => (view = started.view),
    });
    expect(stages()).toEqual(['navigate', 'normalize', 'generate', 'evaluate']);
    expect([...view.tasks.keys()]).toEqual([...stages(), 'envelope']);
    expect(prompts('generate')[0]).toMatch(
      /Be brief[\s\S]*RECOMMENDED PATTERN: classification.*\nMODEL RECOMMENDATION: gpt-gov/,
    );
    expect(envelope.metadata).toMatchObject({
      verdict: 'PASS',
      iterations: 1,
      pattern: 'classification',
      usage: { model_calls: 4 },
    });
    expect(checkWorkflow(envelope.deliverable_artifact)).toEqual([]);
    expect(envelope.known_gaps.join()).toMatch(/unverified/);
  });

  it('stops with the recommendation when the navigator picks another tool, unless it is skipped', async () => {
    const { run, stages } = rig({ navigate: { tool: 'Dataset', reasoning: 'It is a look-up.' } });
    const envelope = await run('Find a policy', { mode: 'generate' });
    expect(stages()).toEqual(['navigate']);
    expect(envelope).toMatchObject({
      deliverable_artifact: { tool: 'Dataset' },
      metadata: { verdict: 'FAIL', deliverable: 'recommendation' },
    });
    expect((await run('Find a policy', GENERATE)).metadata.verdict).toBe('PASS');
  });

  it.each([
    [4, 15, 'PASS'],
    [3, 0, 'FAIL'],
    [5, 16, 'FAIL'],
  ])('gives correctness %i with %i minutes of editing a %s', async (correctness, minutes, verdict) => {
    expect((await rig({ evaluate: scores(correctness, minutes) }).run('x', GENERATE)).metadata.verdict).toBe(verdict);
  });

  it('gives the critique to the generator, and passes the second version', async () => {
    const { run, stages, prompts } = rig({
      evaluate: [scores(2), scores(5)],
      generate: [outline('One.'), outline('Two.', 'Second')],
    });
    const { metadata, deliverable_artifact } = await run('x', GENERATE);
    expect(stages()).toEqual(['normalize', 'generate', 'evaluate', 'critique', 'generate', 'evaluate']);
    expect(prompts('generate')[1]).toMatch(/One\.[\s\S]*Name the audience/);
    expect([metadata.verdict, metadata.iterations, deliverable_artifact.metadata.name]).toEqual(['PASS', 2, 'Second']);
  });

  it('returns the best version as FAIL after MAX_CRITIQUE_ITERATIONS', async () => {
    const replies = {
      evaluate: [scores(1), scores(3), scores(2)],
      generate: ['A', 'B', 'C'].map((title) => outline('Go.', title)),
    };
    const { run, stages } = rig(replies, { env: { MAX_CRITIQUE_ITERATIONS: '3' } });
    const { metadata, deliverable_artifact, quality_scores } = await run('x', GENERATE);
    expect([
      metadata.verdict,
      metadata.iterations,
      deliverable_artifact.metadata.name,
      quality_scores.correctness,
    ]).toEqual(['FAIL', 3, 'B', 3]);
    expect(stages().at(-1)).toBe('evaluate');
  });

  it('sends the validator’s errors straight back to the generator', async () => {
    const { run, stages, prompts } = rig({ generate: [outline('Use {{ticket}}.'), outline('Fine.')] });
    expect((await run('x', GENERATE)).metadata).toMatchObject({ verdict: 'PASS', iterations: 1 });
    expect(stages()).toEqual(['normalize', 'generate', 'generate', 'evaluate']);
    expect(prompts('generate')[1]).toContain('{{ticket}} names no node');
  });

  it('never passes an invalid workflow, however the model scores it', async () => {
    const envelope = await rig({ generate: outline('Use {{ticket}}.'), evaluate: scores(5, 0) }).run('x', GENERATE);
    expect(envelope.metadata).toMatchObject({
      verdict: 'FAIL',
      validation_errors: [expect.stringContaining('{{ticket}}')],
    });
    expect(envelope.quality_scores.format_validity).toBeLessThan(5);
  });

  it('does not pass a workflow that repeats the prompt’s example', async () => {
    const generate = outline('Plan one day around those sights.');
    const { metadata } = await rig({ generate, evaluate: scores(5, 0) }).run('x', GENERATE);
    expect(metadata).toMatchObject({ verdict: 'FAIL', validation_errors: [expect.stringContaining('example')] });
  });

  it('ends in a FAIL envelope when the model writes no JSON at all', async () => {
    const replies = Object.fromEntries(['navigate', 'normalize', 'generate'].map((stage) => [stage, 'Sure!']));
    const envelope = await rig(replies).run('Sort my mail', { mode: 'generate' });
    expect(envelope).toMatchObject({
      objective: 'Sort my mail',
      confidence: 0,
      metadata: { verdict: 'FAIL', deliverable: 'none', status: 'completed' },
    });
  });

  it('gives an envelope when the model breaks, and resumes without repeating a call', async () => {
    const broken = rig({
      evaluate: () => {
        throw new Error('The server fell over.');
      },
    });
    const { metadata, known_gaps } = await broken.run('x', GENERATE);
    expect([metadata.status, metadata.verdict]).toEqual(['failed', 'FAIL']);
    expect(known_gaps.join()).toContain('fell over');
    const mended = rig({}, { home: broken.home });
    expect((await mended.resume(metadata.run_id)).metadata.verdict).toBe('PASS');
    expect(mended.stages()).toEqual(['evaluate']);
  });

  it('waits, with an envelope, when the budget runs out', async () => {
    const { metadata, recommended_next_actions } = await rig({}, { budget: { tokens: 600 } }).run('x', GENERATE);
    expect(metadata.status).toBe('waiting');
    expect(recommended_next_actions[0]).toContain(`resume ${metadata.run_id}`);
  });

  it('refuses a bad request before any call', async () => {
    const { run, stages } = rig({}, { env: { MAX_CRITIQUE_ITERATIONS: 'two' } });
    await expect(run(' ')).rejects.toThrow(/empty/);
    await expect(run('x', { mode: 'poem' })).rejects.toThrow(/synthesize, generate, flow/);
    await expect(run('x')).rejects.toThrow(/MAX_CRITIQUE_ITERATIONS.*"two"/);
    expect(stages()).toEqual([]);
  });
});

describe('generating a flow', () => {
  const task = (id, depends_on = [], more = {}) => ({
    id,
    specialist: 'analyst',
    mandate: `Do ${id}: "now".`,
    depends_on,
    ...more,
  });

  it('writes a flow that passes the checks, after mending a cycle, and grants it nothing', async () => {
    const plans = [
      [task('a', [], { operations: ['write'] })],
      [task('a', ['b']), task('b', ['a'])],
      [task('Find It'), task('side'), task('report', ['Find It'])],
    ];
    const envelope = await rig({ generate: plans.map((tasks) => ({ name: 'My Flow', tasks })) }).run('x', {
      mode: 'flow',
    });
    const { flow, problems } = checkFlow(deliverableFile(envelope));
    expect([envelope.metadata.verdict, problems]).toEqual(['PASS', []]);
    expect(flow.tasks.at(-1).depends_on).toEqual(['find_it', 'side']);
    expect(deliverableFile(envelope)).not.toMatch(/operations|tools|clearance/);
  });
});

describe('writing a SITREP', () => {
  const sources = [{ name: 'log', text: 'The fan failed on 2 May 2026.\nThe pump failed on 1 May 2026.' }];

  it('splits a long source, extracts from every part, merges and orders by time', async () => {
    const days = Array.from({ length: 28 }, (_, index) => 28 - index);
    const text = days
      .map((day) => `Pump ${day} failed on ${day} May 2026.\n${'Nothing to note here. '.repeat(40)}\n`)
      .join('\n');
    const folder = tempFolder({ 'long.txt': text, 'copy.md': 'Pump 3 failed on 3 May 2026.' });
    const { run, prompts } = rig();
    const { deliverable_artifact: sitrep, metadata } = await run('Brief me', { files: [folder] });
    expect(prompts('extract').length).toBeGreaterThan(4);
    expect(sitrep.events.map(({ quote }) => quote)).toEqual(
      days.toReversed().map((day) => `Pump ${day} failed on ${day} May 2026.`),
    );
    expect(sitrep.events[2].also).toMatchObject([{ source: join(folder, 'long.txt'), line: 76 }]);
    expect(sitrep.period).toEqual({ from: '2026-05-01', to: '2026-05-28' });
    expect(metadata).toMatchObject({ verdict: 'PASS', taint: { confidentiality: 'sensitive' } });
  });

  it('drops an invented event and lists it as a gap', async () => {
    const events = [
      { quote: 'The fan failed', what: 'Fan failed' },
      { quote: 'Ten people were hurt', what: 'Injuries' },
    ];
    const envelope = await rig({ extract: { events } }).run('Brief me', { sources });
    expect(envelope.deliverable_artifact.events).toMatchObject([{ description: 'Fan failed' }]);
    expect(envelope.known_gaps).toEqual([expect.stringMatching(/Dropped.*Injuries/)]);
  });

  it('does not pass a summary with a number that no event gives', async () => {
    const synthesize = { title: 'Failures', summary: '45 pumps failed.', assessment: '', actions: [] };
    const { run, stages } = rig({ synthesize, evaluate: scores(5) });
    expect((await run('Brief me', { sources })).metadata).toMatchObject({
      verdict: 'FAIL',
      validation_errors: [expect.stringContaining('45')],
    });
    expect(stages().filter((stage) => stage === 'extract')).toHaveLength(1);
  });

  it('does not pass when part of a source went unread, and says which', async () => {
    const extract = (text) =>
      text.includes('fan') ? 'No idea.' : { events: [{ quote: 'The dam failed.', what: '' }] };
    const envelope = await rig({ extract }).run('Brief me', {
      sources: [...sources, { name: 'more', text: 'The dam failed.' }],
    });
    expect([envelope.metadata.verdict, envelope.known_gaps]).toEqual([
      'FAIL',
      [expect.stringContaining('Lines 1 to 2 of log')],
    ]);
  });

  it('invents nothing without source material, and says what is missing', async () => {
    const { run, stages } = rig({ navigate: { tool: 'Standard Chat', reasoning: '' } });
    const envelope = await run("Summarize this week's cyber threat landscape");
    expect(envelope).toMatchObject({
      deliverable_artifact: { events: [] },
      known_gaps: [expect.stringContaining('--file')],
      metadata: { verdict: 'FAIL' },
    });
    expect(stages().sort()).toEqual(['navigate', 'normalize']);
  });

  it('takes events from the request itself', async () => {
    const { deliverable_artifact } = await rig().run('Write a SITREP: the pump failed at 09:00.');
    expect(deliverable_artifact.events).toMatchObject([{ source: 'request', time: 'T09:00' }]);
  });

  it('sends no source to a model that is not cleared for it', async () => {
    const files = [tempFolder({ 'a.txt': 'The vault failed.' })];
    const secret = [{ name: 'vault', text: 'The vault failed.', label: labelFrom('vault', 'secret', 'untrusted') }];
    for (const [clearance, given] of Object.entries({ public: { files }, sensitive: { sources: secret } })) {
      const { run, stages } = rig({}, { settings: { clearance } });
      const envelope = await run('Brief me', { ...given, skipNavigator: true });
      expect([envelope.metadata.status, stages()]).toEqual(['failed', ['normalize']]);
      expect(envelope.known_gaps.join()).toMatch(/may not go to/);
    }
  });

  it('keeps a source’s text as text in Markdown and HTML', async () => {
    const text = 'It failed <script>x()</script> ![a](http://e.test/a.png) \u001b[2J today.';
    const envelope = await rig().run('Brief me', { sources: [{ name: 'log', text }] });
    const [markdown, html] = ['markdown', 'html'].map((format) => renderEnvelope(envelope, format));
    expect(markdown).toContain('It failed \\<script>x()\\</script> !\\[a\\](');
    expect(html).toContain('It failed &#60;script&#62;');
    expect(markdown + html).not.toContain('\u001b');
  });
});
