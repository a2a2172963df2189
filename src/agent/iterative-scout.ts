import type { JsonSchema } from '../base/json.ts';
import type { RoundsInput, ScoutFacts } from '../engine/iterative.ts';
import type { Agent } from './agent.ts';
import { askJson } from './conversation.ts';
import { nameSome } from './coverage.ts';
import { findingsOf, type Item, type Mapped, readRounds, takeRole } from './iterative.ts';
import { byImportance, type Finding, piecesOf, showFinding } from './iterative-findings.ts';
import type { JobContext, JobResult } from './job.ts';
import { reusableResult } from './reuse.ts';
import type { Section } from './thread.ts';
import { batchBytes, describeFiles, listSources, type SourceFile } from './workspace.ts';

const LEADS_SHOWN = 10;
const PICKS: JsonSchema = {
  type: 'object',
  properties: { files: { type: 'array', items: { type: 'string' } } },
  required: ['files'],
};

/** Picks files, and cuts them into the items that map jobs read. */
export async function scoutJob(job: JobContext<RoundsInput>): Promise<JobResult> {
  const { flow, agent: reader } = await takeRole(job, 'map');
  const files = await listSources(job);
  reader.checkClearance();
  const mapped = await readRounds(job, job.input.rounds);
  const taken = new Set(mapped.map(({ item }) => item.file));
  const left = files.filter(({ path }) => !taken.has(path));
  const findings = findingsOf(mapped);
  const size = flow.max_items_per_round;
  const picked =
    flow.scout_mode === 'exhaustive' || left.length === 0
      ? left.slice(0, size * (flow.max_rounds ?? Infinity))
      : await pickFiles(job, files, left, findings);

  const pieces = picked.flatMap((file, index) => {
    const round = job.input.rounds.length + 1 + Math.floor(index / size);
    const known = taken.has(file.path) ? findings.filter((finding) => finding.file === file.path) : [];
    const notes = known.map(showFinding).join('\n') || undefined;
    return piecesOf(file, reader).map((piece) => ({ ...piece, round, known: notes }));
  });
  const data = await job.step('items', '', () => numbered(job, pieces, mapped));
  const last = picked.filter(({ path }) => !taken.has(path)).length === left.length;
  return {
    data,
    output: `Picked ${picked.length} of ${files.length} files: ${nameSome(picked.map(({ path }) => path)) || 'none'}.`,
    facts: { items: data.map(({ number }) => number), last } satisfies ScoutFacts,
  };
}

/** In a rerun an item keeps its number, and so its task and its result, whatever files have come or gone. */
async function numbered(job: JobContext, pieces: Omit<Item, 'number'>[], mapped: Mapped[]): Promise<Item[]> {
  const identity = ({ file, part }: Omit<Item, 'number'>): string => `${part}:${file}`;
  const records = job.bench.spec.rerunOf ? await job.bench.earlierRecords() : [];
  const family = (task: string): string => task.replace(/\[\d+\]$/, '');
  const earlier = [...records]
    .filter(([task]) => family(task) === family(job.task))
    .flatMap(([, each]) => each.flatMap(({ data }) => (data as Item[] | undefined) ?? []));
  const used = new Set(mapped.map(({ item }) => item.number));
  const free = new Map(earlier.reverse().flatMap((item) => (used.has(item.number) ? [] : [[identity(item), item]])));
  let highest = [...earlier.map(({ number }) => number), ...used].reduce((a, b) => Math.max(a, b), 0);
  return pieces.map((piece) => ({ ...piece, number: free.get(identity(piece))?.number ?? ++highest }));
}

async function pickFiles(
  job: JobContext,
  files: SourceFile[],
  left: SourceFile[],
  findings: Finding[],
): Promise<SourceFile[]> {
  const { flow, persona, agent, goal } = await takeRole(job, 'scout');
  agent.checkClearance();
  const size = flow.max_items_per_round;
  const leads = findings.toSorted(byImportance).slice(0, LEADS_SHOWN).map(showFinding);
  const inputs: Section[] = [{ title: 'Files not read yet', text: describeFiles(left, batchBytes(agent.window)) }];
  if (leads.length > 0) inputs.push({ title: 'The most serious findings so far', text: leads.join('\n') });
  const supplied = [{ text: left.map(({ path }) => path).join('\n') }];
  const reused = await reusableResult(agent, { definition: [persona, goal, size], inputs, supplied });
  const named = reused ? (reused.data as Item[]).map(({ file }) => file) : await ask(agent);
  return resolve(named).slice(0, size);

  /** A folder stands for its unread files, since a large project is shown to the scout by folder. */
  function resolve(names: string[]): SourceFile[] {
    const paths = names.map((name) => name.trim().replace(/^\.?\//, ''));
    const named = paths.flatMap((name) => files.find(({ path }) => path === name) ?? []);
    const folders = paths.map((name) => name.replace(/\/?(?: \(\d+ files\))?$/, '/').replace(/^\.?\/$/, ''));
    const inside = folders.map((folder) => left.filter(({ path }) => path.startsWith(folder)).slice(0, size));
    const inTurn = Array.from({ length: Math.min(size, left.length) }, (_, at) =>
      inside.flatMap((all) => all[at] ?? []),
    );
    return [...new Set([...named, ...inTurn.flat()])];
  }

  async function ask(scout: Agent): Promise<string[]> {
    const text =
      `Pick up to ${size} files or folders to read next, the most promising first. Copy their paths from the list. ` +
      'Reply with JSON alone: {"files": [...]}, with an empty list if nothing left is worth reading.';
    const brief = { system: persona.system_prompt, context: [...goal, ...inputs], ask: [{ title: 'Your task', text }] };
    const picks = await askJson<{ files: string[] }>(scout, '', { ...brief, schema: PICKS }, (reply) =>
      reply.files.length > 0 && resolve(reply.files).length === 0
        ? `None of these is in the list: ${nameSome(reply.files)}.`
        : undefined,
    );
    return picks.files;
  }
}
