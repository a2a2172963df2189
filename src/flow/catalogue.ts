import { nearest } from '../base/text.ts';
import { type Path, type Problem, quote, Report } from '../config/problems.ts';
import { BUILT_IN_TOOLS, DEFAULT_OPERATIONS, OPERATIONS } from '../trust/capabilities.ts';
import type { AgentSettings, FlowDefinition } from './types.ts';

/** A list of names, or a table keyed by them. */
type Names = readonly string[] | Readonly<Record<string, unknown>>;

/** What exists where a flow is to run. A `Config` is one. */
export interface Catalogue {
  personas: Names;
  /** Function tools. The built-in tools need not be listed. */
  tools?: Names;
  mcp_servers?: Names;
}

/** The personas, tools and servers that a flow or its sub-flows name and the catalogue lacks. */
export function catalogueProblems(flow: FlowDefinition, catalogue: Catalogue, file?: string): Problem[] {
  const report = new Report(file);
  checkNames(flow, catalogue, report);
  for (const { flow: inner } of flow.kind === 'dag' ? flow.tasks : []) {
    for (const problem of inner ? catalogueProblems(inner.definition, catalogue, inner.file) : [])
      report.adopt(problem);
  }
  return report.list();
}

const listed = (names: Names = []): readonly string[] => (Array.isArray(names) ? names : Object.keys(names));

/** Checks one flow, without its sub-flows. `unknown` picks out the names that still wait for a parameter. */
export function checkNames(
  flow: FlowDefinition,
  catalogue: Catalogue,
  report: Report,
  unknown: (name: string) => boolean = () => false,
): void {
  const personas = new Set([...listed(catalogue.personas), ...Object.keys(flow.personas)]);
  const servers = new Set(listed(catalogue.mcp_servers));
  const tools = new Set([...Object.keys(BUILT_IN_TOOLS), ...listed(catalogue.tools)]);
  const grantable = new Set([...OPERATIONS, ...tools, ...servers]);

  const check = (what: string, known: Set<string>, name: string | undefined, path: Path, remedy: string) => {
    if (!name || known.has(name) || unknown(name)) return;
    const fix = report.suggest(name, known);
    report.error(path, `There is no ${what} ${quote(name)}. ${fix.endsWith('?') ? fix : `${remedy} ${fix}`}`);
  };
  const checkPersona = (name: string | undefined, path: Path) =>
    check('persona', personas, name, path, 'Define it under "personas", or use another.');
  /** What an MCP server offers is known only once it is started. */
  const checkTools = (names: string[] | undefined, path: Path, known = tools, served = servers.size > 0) => {
    for (const [index, name] of (names ?? []).entries()) {
      if (!served) check('tool', known, name, [...path, index], 'Add its MCP server to the config, or use another.');
      else if (name && !known.has(name)) {
        const meant = nearest(name, [...known]);
        if (meant) report.warn([...path, index], `${quote(name)} is not built in. Did you mean ${quote(meant)}?`);
      }
    }
  };
  const checkAgent = (agent: AgentSettings & { endpoint?: string }, path: Path) => {
    checkTools(
      agent.tools,
      [...path, 'tools'],
      tools,
      servers.size > 0 || !!agent.endpoint || !!agent.mcp_servers?.length,
    );
    for (const [index, name] of (agent.mcp_servers ?? []).entries()) {
      check('MCP server', servers, name, [...path, 'mcp_servers', index], 'Add it under "mcp_servers" in the config.');
    }
    for (const [index, name] of (agent.tools ?? []).entries()) {
      const needed = Object.hasOwn(BUILT_IN_TOOLS, name) && BUILT_IN_TOOLS[name];
      if (!needed || (agent.operations ?? DEFAULT_OPERATIONS).includes(needed)) continue;
      report.warn([...path, 'tools', index], `${name} needs the operation "${needed}". Add it to "operations".`);
    }
  };

  for (const [name, persona] of Object.entries(flow.personas)) checkTools(persona?.tools, ['personas', name, 'tools']);
  if (flow.kind === 'dag') {
    flow.tasks.forEach((task, index) => {
      const path = ['tasks', index];
      if (!personas.has(task.specialist)) checkPersona(task.specialist, [...path, 'specialist']);
      if (task.verification)
        checkPersona(task.verification.verifier_persona, [...path, 'verification', 'verifier_persona']);
      if (task.tools || task.mcp_servers) checkAgent(task, path);
      if (task.grants) checkTools(task.grants, [...path, 'grants'], grantable);
    });
  } else if (flow.kind === 'handoff') {
    for (const [index, node] of flow.nodes.entries()) checkAgent(node, ['nodes', index]);
  } else {
    for (const key of ['scout_specialist', 'map_specialist', 'reduce_specialist'] as const)
      checkPersona(flow[key], [key]);
  }
}
