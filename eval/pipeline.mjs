// Weir's side: the pipeline on each case. Then every valid workflow of both sides is run on its sample input.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkWorkflow, runWorkflow, WorkflowPipeline } from 'weir';
import { forEachCase, options, packs, requests, saved } from './cases.mjs';

const home = mkdtempSync(join(tmpdir(), 'weir-eval-'));
const settings = { home, model: options.model, baseUrl: options['base-url'], concurrency: 1 };

async function auto(request, given) {
  const pipeline = new WorkflowPipeline(settings);
  try {
    const envelope = await pipeline.run(request, { ...given, skipNavigator: true });
    // A server that was away says nothing about the pipeline, so the case stays open.
    return envelope.metadata.status === 'interrupted'
      ? undefined
      : { envelope, artifact: envelope.deliverable_artifact };
  } finally {
    await pipeline.close();
  }
}

/** Replies are capped to save time. A terminal's text cannot affect whether the run ends, so its cap is lower. */
async function run(side, { id, input }) {
  const workflow = saved(side, id)?.artifact;
  if (!workflow || checkWorkflow(workflow).some(({ severity }) => severity === 'error')) return undefined;
  for (const { type, config } of workflow.nodes)
    if (type === 'llm') config.max_output_tokens = config.is_terminal ? 16 : 120;
  const path = join(home, `${id}.txt`);
  writeFileSync(path, input);
  const fileInputs = workflow.agent_config?.input_variables?.filter(({ type }) => type === 'file') ?? [];
  const files = Object.fromEntries(fileInputs.map(({ name }) => [name, path]));
  const { status, output, error, usage } = await runWorkflow(workflow, { ...settings, input, files });
  return status === 'interrupted' ? undefined : { status, output, error, usage };
}

try {
  await forEachCase('weir', requests, ({ request }) => auto(request, { mode: 'generate' }));
  await forEachCase('weir', packs, ({ request, folder }) => auto(request, { files: [folder] }));
  for (const side of ['weir', 'baseline']) await forEachCase(`${side}-run`, requests, (each) => run(side, each));
} finally {
  rmSync(home, { recursive: true });
}
