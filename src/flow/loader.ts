import { realpathSync } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import { isRecord } from '../base/json.ts';
import { conform } from '../config/conform.ts';
import { type Locate, type Path, Report } from '../config/problems.ts';
import { readText, SOURCE_LIMITS, type Source, TOO_LARGE } from '../config/source.ts';
import { readYaml } from '../config/yaml.ts';
import { type Catalogue, checkNames } from './catalogue.ts';
import { type Context, dropAuto } from './context.ts';
import { readStrictJson } from './json.ts';
import { locateFlow, noSuchFlow } from './locate.ts';
import { bindParameters, type Caller, declareParameters } from './parameters.ts';
import { Placeholders } from './placeholders.ts';
import { readDag } from './read-dag.ts';
import { readHandoff, readPrompt } from './read-handoff.ts';
import { dagSchema, handoffSchema, iterativeSchema, KINDS } from './schema.ts';
import { readToml } from './toml.ts';
import type { FlowDefinition } from './types.ts';

export type Format = 'yaml' | 'json' | 'toml';

export type FlowSource = Source & Pick<Context, 'kept'>;

/** Agents and bytes are counted over a flow and all its sub-flows, once for each use. */
export const FLOW_LIMITS = { agents: 50_000, subFlowDepth: 8, embeddedBytes: 50_000_000 };

const ITERATIVE_DEFAULTS = {
  min_delta: 2,
  max_items_per_round: 10,
  scout_specialist: 'scout',
  map_specialist: 'auditor',
  reduce_specialist: 'analyst',
  scout_mode: 'exhaustive',
};

/** Parses a flow's text. Without a format or a telling extension, it is TOML if its first statement looks like TOML. */
export function parseFlow(text: string, report: Report, format?: Format): Source | undefined {
  if (Buffer.byteLength(text) > SOURCE_LIMITS.bytes) return void report.errorAt(undefined, TOO_LARGE);
  const named = format ?? /\.(toml|ya?ml|json)$/i.exec(report.file ?? '')?.[1]?.toLowerCase();
  const first = /^[ \t\uFEFF]*([^#\s].*)/m.exec(text)?.[1] ?? '';
  const toml = named ? named === 'toml' : /^(\[\[?[\w. ]+\]|[\w.-]+\s*=)/.test(first);
  return toml ? readToml(text, report) : (readStrictJson(text, report) ?? readYaml(text, report));
}

/** Loads one flow with its sub-flows, and keeps what they share: parsed files, schemas, and totals for the limits. */
export class Loader {
  readonly #files = new Map<string, { source?: Source; locate: Locate; bytes: number }>();
  readonly #totals = { agents: 0, inserted: 0, bytes: 0 };
  readonly #schemas: {
    dag?: ReturnType<typeof dagSchema>;
    handoff?: ReturnType<typeof handoffSchema>;
    iterative?: ReturnType<typeof iterativeSchema>;
  } = {};
  /** The real paths of the sub-flows being read, outermost first. */
  readonly #open: string[] = [];

  constructor(private readonly catalogue?: Catalogue) {}

  /** Undefined if the report has errors. */
  read({ value, spelling, kept }: FlowSource, caller: Caller, report: Report): FlowDefinition | undefined {
    const empty = isRecord(value) ? Object.keys(value).length === 0 : !value;
    if (empty || !isRecord(value)) {
      const found = empty ? 'This is empty' : 'This is not a flow';
      return void report.error([], `${found}. A flow is a mapping with keys such as "kind", "name" and "tasks".`);
    }
    const { parameters: declared, ...body } = value;
    const agents = [body.tasks, body.nodes].find(Array.isArray);
    this.#totals.agents += agents?.length ?? 1;
    if (this.#totals.agents > FLOW_LIMITS.agents) {
      return void report.error([], `With its sub-flows, a flow may have at most ${FLOW_LIMITS.agents} tasks or nodes.`);
    }
    const parameters = declareParameters(declared, spelling, report);
    const bindings = bindParameters(parameters, caller, report);
    const placeholders = new Placeholders(bindings, report, this.#totals);
    const embed: Context['embed'] = (reference, inner, path) => this.#embed(reference, inner, path, report);
    const flow = {
      name: report.file === undefined ? 'flow' : basename(report.file, extname(report.file)),
      personas: {},
      ...this.#readBody(body, { report, placeholders, spelling, kept, embed }),
      parameters,
      values: Object.fromEntries([...bindings].filter(([, bound]) => typeof bound !== 'symbol')),
    } as FlowDefinition;
    for (const persona of Object.values(flow.personas)) dropAuto(persona ?? {}, 'model');
    if (this.catalogue) checkNames(flow, this.catalogue, report, (name) => placeholders.lacksValue(name));
    return report.failed ? undefined : flow;
  }

  #readBody(body: Record<string, unknown>, context: Context): object {
    const { report, spelling, placeholders } = context;
    const blank = (text: string) => placeholders.alone(text) === '';
    const reading = { report, spelling, fill: placeholders.text.bind(placeholders), blank };
    const kind = kindOf(body);
    if (kind === 'dag') {
      this.#schemas.dag ??= dagSchema();
      const draft = conform(this.#schemas.dag, body, [], reading) ?? {};
      return { ...draft, kind, ...readDag(draft, context) };
    }
    if (kind === 'handoff') {
      this.#schemas.handoff ??= handoffSchema();
      const draft = conform(this.#schemas.handoff, body, [], reading) ?? {};
      return { ...draft, kind, ...readHandoff(draft, context) };
    }
    this.#schemas.iterative ??= iterativeSchema();
    const { mandate, ...draft } = conform(this.#schemas.iterative, body, [], reading) ?? {};
    dropAuto(draft, 'model');
    return {
      ...ITERATIVE_DEFAULTS,
      ...draft,
      kind,
      ...(mandate && { mandate: readPrompt(mandate, ['mandate'], context) }),
    };
  }

  #embed(reference: string, caller: Caller, path: Path, outer: Report): ReturnType<Context['embed']> {
    // Past a limit, the error is already reported; going on could take exponential time.
    if (this.#totals.agents > FLOW_LIMITS.agents || this.#totals.bytes > FLOW_LIMITS.embeddedBytes) return undefined;
    const file = locateFlow(reference, dirname(outer.file ?? '.'));
    if (file === undefined) return void outer.error(path, noSuchFlow(reference, outer));
    const real = realpathSync(file);
    if (this.#open.includes(real)) {
      const cycle = [...this.#open.slice(this.#open.indexOf(real)), real].map((open) => basename(open));
      return void outer.error(path, `These flows run each other in a cycle: ${cycle.join(' -> ')}.`);
    }
    if (this.#open.length >= FLOW_LIMITS.subFlowDepth) {
      return void outer.error(path, `Sub-flows are nested more than ${FLOW_LIMITS.subFlowDepth} deep.`);
    }
    const report = new Report(file);
    const { source, locate, bytes } = this.#parse(file, real, report);
    report.locate = locate;
    this.#totals.bytes += bytes;
    if (this.#totals.bytes > FLOW_LIMITS.embeddedBytes) {
      return void outer.error(path, `Sub-flows add more than ${FLOW_LIMITS.embeddedBytes / 1e6} MB to the flow.`);
    }
    this.#open.push(real);
    const definition = source && this.read(source, caller, report);
    this.#open.pop();
    for (const problem of report.list()) outer.adopt(problem);
    return definition && { file: resolve(file), definition };
  }

  #parse(file: string, real: string, report: Report) {
    let parsed = this.#files.get(real);
    if (!parsed) {
      const text = readText(file, report);
      const source = text === undefined ? undefined : parseFlow(text, report);
      parsed = { source, locate: report.locate, bytes: text?.length ?? 0 };
      this.#files.set(real, parsed);
    }
    return parsed;
  }
}

/** The kind that the file states. If it states none, or misspells it, the kind that its keys show. */
function kindOf(body: Record<string, unknown>): FlowDefinition['kind'] {
  const stated = KINDS.find((kind) => typeof body.kind === 'string' && kind === body.kind.trim().toLowerCase());
  if (stated) return stated;
  if ('tasks' in body) return 'dag';
  if ('nodes' in body || 'entry' in body) return 'handoff';
  return Object.keys(body).some((key) => key === 'max_rounds' || key in ITERATIVE_DEFAULTS) ? 'iterative' : 'dag';
}
