import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { extname } from 'node:path';
import { WeirError } from '../../base/errors.ts';
import type { RunSpec } from '../../journal/types.ts';
import type { Envelope, Mode } from '../../pipeline/envelope.ts';
import { envelopeFor, pipelineSpec } from '../../pipeline/pipeline.ts';
import { deliverableFile, renderEnvelope } from '../../pipeline/render.ts';
import type { SourceText } from '../../pipeline/sources.ts';
import type { PipelineData } from '../../pipeline/stages/stage.ts';
import type { RunResult } from '../../runtime/result.ts';
import type { Runs } from '../../runtime/runs.ts';
import { EXIT, EXIT_FOR_RUN } from '../exit-status.ts';
import type { StartFlags } from '../flags.ts';
import { followRun } from '../follow-run.ts';
import { checkWritable } from '../output-file.ts';
import type { Presentation } from '../presenters.ts';
import { readInput } from '../read-input.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

interface Flags extends StartFlags {
  mode: Mode;
  skipNavigator?: boolean;
  file?: string[];
  out?: string;
}

const asJson = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
const markdown = (envelope: Envelope) => renderEnvelope(envelope, 'markdown');
const html = (envelope: Envelope) => renderEnvelope(envelope, 'html');
/** A workflow or flow is saved as itself, so that it can be run or imported. A SITREP keeps its envelope. */
const json = (envelope: Envelope) => asJson(deliverableFile(envelope) ? envelope.deliverable_artifact : envelope);

const WRITERS = {
  '.md': markdown,
  '.markdown': markdown,
  '.txt': markdown,
  '.html': html,
  '.htm': html,
  '.json': json,
};
const FLOW_WRITERS = { ...WRITERS, '.yaml': deliverableFile, '.yml': deliverableFile };

export async function run(request: string, flags: Flags, terminal: Terminal): Promise<void> {
  const { mode, skipNavigator, file = [], out, keepTranscripts, runId } = flags;
  const write = out === undefined ? undefined : writerFor(out, mode);
  const { text, late } = await readInput(file.includes('-') ? '-' : undefined, false, terminal);
  const files = file.filter((path) => path !== '-');
  const given = { mode, skipNavigator, keepTranscripts, files, sources: text ? [{ name: 'stdin', text }] : [] };
  await withRunner(flags, terminal, async (runner) => {
    const spec = await pipelineSpec(request, given, runner);
    if (out !== undefined) refuseToOverwrite(out, spec.data?.sources ?? []);
    let envelope: Envelope | undefined;
    const present = async (result: RunResult) => {
      envelope = await envelopeFor(result, runner.runs);
      return presentation(envelope);
    };
    await followRun(terminal, flags, (watch) => runner.start(spec, { runId, ...watch }), { present, signal: late });
    if (!envelope) return;
    if (deliverableFile(envelope) && !terminal.json) {
      for (const gap of envelope.known_gaps) terminal.note(`gap: ${gap}`);
    }
    const { verdict, status } = envelope.metadata;
    if (status === 'completed') terminal.note(`verdict: ${verdict}`);
    if (out !== undefined && write) save(out, write, envelope, terminal);
  });
}

/** Checks `--out` for a stored run, and returns what writes it once the run has ended. */
export function storedOut(out: string, spec: RunSpec, runs: Runs, terminal: Terminal) {
  if (spec.kind !== 'pipeline') throw new WeirError('input', '--out needs a run that "weir auto" started.');
  const { mode, sources } = spec.data as PipelineData;
  const write = writerFor(out, mode);
  refuseToOverwrite(out, sources);
  return async (result: RunResult) => save(out, write, await envelopeFor(result, runs), terminal);
}

function save(out: string, write: typeof deliverableFile, envelope: Envelope, terminal: Terminal): void {
  const { deliverable } = envelope.metadata;
  if (deliverable === 'none' || deliverable === 'recommendation') {
    terminal.warn(`Nothing was made, so ${out} was not written.`);
    return;
  }
  writeFileSync(out, write(envelope) ?? '');
  terminal.note(`Wrote ${out}`);
}

/** So that a resumed run ends as `weir auto` would have. */
export async function presentPipeline(result: RunResult, runs: Runs): Promise<Presentation> {
  return presentation(await envelopeFor(result, runs));
}

function presentation(envelope: Envelope): Presentation {
  const { status, verdict, iterations } = envelope.metadata;
  const finished = status === 'completed';
  return {
    json: envelope,
    text: finished || iterations > 0 ? (deliverableFile(envelope) ?? markdown(envelope)) : '',
    exitStatus: finished && verdict === 'FAIL' ? EXIT.failed : EXIT_FOR_RUN[status],
  };
}

/** Finds what is wrong with `--out` before any model is paid. */
function writerFor(out: string, mode: Mode): (envelope: Envelope) => string | undefined {
  const writers: Partial<Record<string, typeof deliverableFile>> = mode === 'flow' ? FLOW_WRITERS : WRITERS;
  const writer = writers[extname(out).toLowerCase()];
  if (!writer) throw new WeirError('input', `--out must end in one of: ${Object.keys(writers).join(', ')}.`);
  checkWritable(out);
  return writer;
}

function refuseToOverwrite(out: string, sources: SourceText[]): void {
  if (!existsSync(out)) return;
  const target = realpathSync(out);
  if (sources.some(({ name }) => existsSync(name) && realpathSync(name) === target)) {
    throw new WeirError('input', `${out} is one of the sources, and --out would overwrite it. Write somewhere else.`);
  }
}
