import { showTemplate } from '../flow/expression.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { RunSpec, RunSummary } from '../journal/types.ts';
import type { ListedRun, RunDetail } from './shapes.ts';

export function listedRun({ id, name, kind, status, createdAt, updatedAt }: RunSummary): ListedRun {
  const iso = (at: number): string => new Date(at).toISOString();
  return { run_id: id, name, kind, status, created_at: iso(createdAt), updated_at: iso(updatedAt) };
}

export function runDetail({ id, createdAt }: RunSummary, spec: RunSpec): RunDetail {
  const { name, kind, input, history, rerunOf, flow } = spec;
  const params = Object.entries(flow?.values ?? {}).map(([param, value]): [string, string] => {
    const { label = 'public' } = flow?.parameters[param] ?? {};
    return [param, label === 'public' ? String(value) : `(${label})`];
  });
  return {
    id,
    createdAt,
    name,
    kind,
    input,
    history,
    rerunOf,
    description: flow?.description,
    params,
    ...outline(flow),
  };
}

type Outline = Pick<RunDetail, 'briefs' | 'routes'>;

/** A sub-flow's tasks have the ids that the run gives them. */
function outline(flow: FlowDefinition | undefined, prefix = ''): Outline {
  if (flow?.kind === 'handoff') {
    return {
      briefs: flow.nodes.map(({ id, model_name, system_prompt }) => ({
        id: prefix + id,
        role: model_name,
        mandate: showTemplate(system_prompt ?? ''),
      })),
      routes: flow.edges.map(({ from, to }) => ({ from: prefix + from, to: prefix + to })),
    };
  }
  const parts = (flow?.kind === 'dag' ? flow.tasks : []).flatMap((task): Outline[] => {
    const id = prefix + task.id;
    const role = task.flow ? `flow ${task.flow.definition.name}` : task.specialist;
    const routes = (task.back_edges ?? []).map(({ target }) => ({ from: id, to: prefix + target }));
    return [
      { briefs: [{ id, role, mandate: showTemplate(task.mandate) }], routes },
      outline(task.flow?.definition, `${id}/`),
    ];
  });
  return { briefs: parts.flatMap(({ briefs }) => briefs), routes: parts.flatMap(({ routes }) => routes) };
}
