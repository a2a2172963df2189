// The kinds of run that have prompts of their own: iterative scans, Agent Builder workflows and the pipeline.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { compileOutline } from '../../src/builder/compile.ts';
import { defineFlow } from '../../src/flow/load.ts';
import { pipelineSpec } from '../../src/pipeline/pipeline.ts';
import { workflowSpec } from '../../src/pipeline/workflow-run.ts';
import { flowSpec } from '../../src/runtime/flow-spec.ts';
import { labelFrom } from '../../src/trust/label.ts';
import { outlines } from '../builder/workflows.js';
import { auditor, fileOf, scan } from '../iterative/support.js';
import { scores, stageOf, stageReplies } from '../pipeline/stages.js';
import { chance } from './chance.js';

const FILES = ['a.js', 'b.js', 'c.js', 'd.js'];

export async function otherRun(seed, folder, config) {
  const dice = chance('other', seed);
  const specs = {
    iterative() {
      for (const name of FILES) writeFileSync(join(folder, name), `eval("CANARY-sensitive ${name}");\n`);
      writeFileSync(join(folder, '.env'), 'eval=CANARY-secret\n');
      const fields = {
        scout_mode: dice.pick(['model', 'exhaustive']),
        max_items_per_round: 2,
        model: dice.pick(['low', 'mid', 'high']),
      };
      return flowSpec(defineFlow(scan(fields)), { workspace: folder }, config, []);
    },
    workflow() {
      const [outline] = fc.sample(outlines, { seed, numRuns: 1 });
      return workflowSpec(
        compileOutline({ ...outline, input: 'text' }, { model: 'any', description: 'A random workflow' }),
        { input: '["one", "two"]' },
        { config, env: {}, secretPaths: [] },
      );
    },
    pipeline() {
      const label = (level) => labelFrom(`a ${level} source`, level, 'untrusted');
      const source = (level, index) => ({
        name: `log ${index}`,
        text: `Pump ${index} failed near CANARY-${level}.`,
        label: label(level),
      });
      const sources = ['public', 'sensitive', dice.pick(['sensitive', 'secret'])].map(source);
      return pipelineSpec(
        'Report on the pumps',
        { mode: dice.pick(['synthesize', 'generate']), sources },
        { config, env: {}, secretPaths: [] },
      );
    },
  };
  const spec = await dice.pick(Object.values(specs))();
  return {
    spec: () => spec,
    settled: true,
    exact: true,
    concurrency: dice.pick([1, 4]),
    tokens: dice.odds(0.25) ? 3000 : undefined,
  };
}

export function otherReply(seed, request) {
  const { messages, prompt, schema } = request;
  const dice = chance('reply', seed, prompt);
  if (dice.odds(0.05)) return { text: '' };
  if (fileOf(request)) return auditor(request);
  if (!stageOf(messages[0].text))
    return schema ? { json: anyFitting(schema, dice) } : { text: `Noted: ${prompt.slice(-80)}` };
  return { text: stageReplies({ evaluate: scores(dice.pick([2, 4])) })(messages[0].text, messages.at(-1).text) };
}

function anyFitting(schema, dice) {
  if (schema.enum) return dice.pick(schema.enum);
  if (schema.properties)
    return Object.fromEntries(
      Object.entries(schema.properties).map(([name, field]) => [name, anyFitting(field, dice)]),
    );
  return schema.items ? [anyFitting(schema.items, dice)] : dice.pick(FILES);
}
