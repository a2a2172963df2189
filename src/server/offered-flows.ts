import { join } from 'node:path';
import { WeirError } from '../base/errors.ts';
import { type Problem, Report } from '../config/problems.ts';
import { readText } from '../config/source.ts';
import { flowGraph } from '../flow/graph.ts';
import { type Checked, checkFlowFile, formatProblem } from '../flow/load.ts';
import { shippedNames } from '../flow/locate.ts';
import { allTools } from '../runtime/bench.ts';
import type { Runner } from '../runtime/runner.ts';
import { ripgrepPaths } from '../tools/ripgrep.ts';
import type { FlowForm, OfferedFlow } from './shapes.ts';

const MOST_FILES = 200;

/** A flow file states its kind, or has a key that few other files have. */
const FLOW_SIGNS = [
  String.raw`\bkind"?\s*[:=]\s*["']?(dag|handoff|iterative)\b`,
  String.raw`\b(mandate|scout_specialist|map_specialist)"?\s*[:=]`,
  String.raw`^entry\s*[:=]`,
];

/** The shipped flows, after the flow files in a folder. */
export async function offeredFlows(folder: string): Promise<OfferedFlow[]> {
  const own = (await flowFiles(folder)).map((ref) => offer(ref, false, checkFlowFile(join(folder, ref))));
  return [...own, ...shippedNames().map((name) => offer(name, true, checkFlowFile(name)))];
}

/** What `readFlow` takes for an offered flow. The page can run no other file. */
export async function locateOffered(folder: string, ref: string): Promise<string> {
  if (shippedNames().includes(ref)) return ref;
  if ((await flowFiles(folder)).includes(ref)) return join(folder, ref);
  throw new WeirError('input', `"${ref}" is neither a shipped flow nor a flow file under ${folder}.`);
}

export async function flowForm(folder: string, ref: string, runner: Runner): Promise<FlowForm> {
  const file = await locateOffered(folder, ref);
  const { config } = runner;
  const tools = allTools(runner.equipment({})).map(({ name }) => name);
  const checked = checkFlowFile(file, {}, { catalogue: { ...config, tools } });
  const { flow, problems } = checked;
  const told = (wanted: Problem['severity']) =>
    problems.filter(({ severity }) => severity === wanted).map(formatProblem);
  return {
    ...offer(ref, file === ref, checked),
    parameters: Object.entries(flow?.parameters ?? {}),
    graph: flow && flowGraph(flow),
    text: readText(checked.file, new Report()) ?? '',
    errors: told('error'),
    warnings: told('warning'),
    keepTranscripts: flow?.keep_transcripts ?? config.keep_transcripts,
  };
}

function offer(ref: string, shipped: boolean, { flow }: Checked): OfferedFlow {
  return { ref, shipped, name: flow?.name ?? ref, description: flow?.description?.trim() ?? '', kind: flow?.kind };
}

/** Leaves out hidden and ignored files, installed packages and links. The nearest come first. */
async function flowFiles(folder: string): Promise<string[]> {
  const where = ['--max-depth=6', '--type-add=flow:*.{yaml,yml,toml,json}', '--type=flow', '--glob=!node_modules'];
  const found = await ripgrepPaths(folder, [...where, '--files-with-matches', '--regexp', FLOW_SIGNS.join('|'), '.']);
  const depth = (path: string): number => path.split('/').length;
  return found
    .map((path) => path.slice('./'.length))
    .filter((path) => !path.split('/').some((part) => part.startsWith('.')))
    .sort((a, b) => depth(a) - depth(b) || a.localeCompare(b))
    .slice(0, MOST_FILES);
}
