// Weir's own cost on large inputs, with a scripted model that answers at once. Times are CPU time.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkWorkflow, dryRunWorkflow, runWorkflow, upgradeWorkflow, WorkflowPipeline } from 'weir';
import { scriptedModel } from 'weir/testing';

const home = mkdtempSync(join(tmpdir(), 'weir-speed-'));

async function time(name, work) {
  const before = process.cpuUsage();
  const outcome = await work();
  const { user, system } = process.cpuUsage(before);
  console.log(`${name}: ${Math.round((user + system) / 1000)} ms (${outcome})`);
}

/** Repeats a block of five nodes: a model call, a branch, two arms that save one variable, and a join. */
function workflowOf(size) {
  const [nodes, edges] = [[], []];
  for (let block = 0; block < size / 5; block++) {
    const add = (name, type, config) => nodes.push({ id: `${name}_${block}`, type, config, position: { x: 0, y: 0 } });
    const link = (from, to, sourceHandle, before = block) =>
      edges.push({ source: `${from}_${before}`, target: `${to}_${block}`, sourceHandle });
    add('ask', 'llm', { prompt_template: block ? '{{kept}}' : '{{input.message}}' });
    add('gate', 'if_else', { conditions: [{ variable: `ask_${block}.response`, operator: 'is_empty' }] });
    for (const arm of ['if', 'else'])
      add(arm, 'variable_assignment', { variable_name: 'kept', source: 'ask_0.response' });
    add('join', 'llm', { prompt_template: '{{kept}}', is_terminal: block === size / 5 - 1 });
    if (block) link('join', 'ask', 'out', block - 1);
    link('ask', 'gate', 'out');
    for (const arm of ['if', 'else']) {
      link('gate', arm, arm);
      link(arm, 'join', 'out');
    }
  }
  return { nodes, edges };
}

for (const size of [500, 5000]) {
  const workflow = workflowOf(size);
  const model = scriptedModel(() => 'ok');
  await time(`check ${size} nodes`, () => `${checkWorkflow(workflow).length} problems`);
  await time(`dry-run ${size} nodes`, () => `${dryRunWorkflow(workflow).branches} branches`);
  await time(`upgrade ${size} nodes`, () => `${upgradeWorkflow(workflow).nodes.length} nodes`);
  await time(`run ${size} nodes`, async () => (await runWorkflow(workflow, { home, model, input: 'x' })).status);
}

function reply({ schema, messages }) {
  const has = (key) => schema?.properties[key];
  const quotes = messages.at(-1).text.match(/Pump \d+ failed[^.]*/g) ?? [];
  if (has('events')) return { json: { events: quotes.map((quote) => ({ quote, what: 'Pump failed' })) } };
  if (has('objective')) return { json: { objective: 'Brief.', constraints: [], requirements: [], assumptions: [] } };
  if (has('title')) return { json: { title: 'Pumps', summary: 'Pumps failed.', assessment: '', actions: [] } };
  const scores = { correctness: 5, completeness: 5, efficiency: 5, reusability: 5 };
  return schema ? { json: { finding: '', ...scores, estimated_human_edit_minutes: 0 } } : 'Pumps failed.';
}

for (const megabytes of [1, 10]) {
  const paragraph = (_, n) =>
    `Pump ${n} failed on ${1 + (n % 28)} May 2026. ${'The weather is mild here. '.repeat(37)}`;
  const text = Array.from({ length: megabytes * 1000 }, paragraph).join('\n\n');
  const model = scriptedModel(reply, { concurrency: 16, contextWindow: 32_000 });
  const pipeline = new WorkflowPipeline({ home, model });
  await time(`SITREP of ${megabytes} MB`, async () => {
    const { deliverable_artifact, metadata } = await pipeline.run('Brief me', {
      skipNavigator: true,
      sources: [{ name: 'log', text }],
    });
    return `${deliverable_artifact.events.length} events, ${metadata.usage.model_calls} calls`;
  });
  await pipeline.close();
}
rmSync(home, { recursive: true });
