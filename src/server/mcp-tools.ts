import { relative } from 'node:path';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { messageOf, WeirError } from '../base/errors.ts';
import type { ToolSpec } from '../models/types.ts';
import { MODES, type Mode } from '../pipeline/envelope.ts';
import { flowSpec } from '../runtime/flow-spec.ts';
import type { Runner } from '../runtime/runner.ts';
import { parameters } from '../tools/page.ts';
import type { ServedFlow } from './mcp-flows.ts';
import type { Call, ClientRuns } from './mcp-runs.ts';
import { ClientPaths } from './mcp-workspace.ts';

export interface ServerTool extends ToolSpec {
  readOnly?: boolean;
  /** `args` fit `parameters`. */
  call(args: Record<string, unknown>, call: Call): Promise<CallToolResult>;
}

export interface Site {
  runner: Runner;
  runs: ClientRuns;
  /** A real path. */
  workspace: string;
}

const RUN_ID = { type: 'string', description: 'The id of the run' };
const BACKGROUND = {
  type: 'boolean',
  description: 'Return at once with the id of the run, and fetch its result later with runs_show. For long runs.',
};

const pathsIn = ({ runner, workspace }: Site): ClientPaths => new ClientPaths(workspace, runner.secretPaths);

export function flowTool(served: ServedFlow, site: Site): ServerTool {
  const own = Object.entries(served.parameters);
  const properties = own.map(([name, { type, description, default: usual }]) => {
    const hint = name === 'target_dir' ? `${description ?? 'The project'}: a folder inside the workspace` : description;
    return [name, { type, description: hint, default: usual }];
  });
  const required = own.flatMap(([name, parameter]) => (parameter.default === undefined ? name : []));
  const inputName = inputNameOf(served);
  const input = { type: 'string', description: 'The request or material that the flow works on' };
  return {
    name: served.name,
    description: served.description,
    parameters: parameters(
      { [inputName]: input, background: BACKGROUND, ...Object.fromEntries(properties) },
      ...required,
      ...(served.kind === 'handoff' ? [inputName] : []),
    ),
    call: (args, call) =>
      startFlow(served, site, args, call).catch((error: unknown) => {
        if (served.mayTell(messageOf(error))) throw error;
        throw new WeirError(
          'input',
          `The error is withheld, since it holds a secret parameter. A person can see it with: weir flow check ${served.file}`,
        );
      }),
  };
}

const inputNameOf = (served: ServedFlow): string => (Object.hasOwn(served.parameters, 'input') ? 'run_input' : 'input');

async function startFlow(served: ServedFlow, site: Site, args: Record<string, unknown>, call: Call) {
  const values = Object.fromEntries(Object.entries(args).filter(([name]) => Object.hasOwn(served.parameters, name)));
  const { target_dir } = values;
  const workspace = typeof target_dir === 'string' ? await pathsIn(site).workspace(target_dir) : site.workspace;
  if (typeof target_dir === 'string') values.target_dir = workspace;
  const { flow, params } = served.load(values);

  const given = args[inputNameOf(served)] as string | undefined;
  const text = given?.trim() ? given : undefined;
  if (served.kind === 'handoff' && !text) throw new WeirError('input', `"${inputNameOf(served)}" must hold a request.`);
  // Parameters count as a person's words, and these are not: an empty input makes every task untrusted.
  const input = text ?? (Object.values(values).some((value) => typeof value === 'string') ? '' : undefined);
  const spec = flowSpec(flow, { input, workspace, source: { file: served.file, params } }, site.runner.config, []);
  return site.runs.start(spec, call, args.background === true && !('background' in values));
}

export function pipelineTool(site: Site): ServerTool {
  const properties = {
    request: { type: 'string', description: 'What is needed, in plain words. It may hold the material too.' },
    mode: {
      type: 'string',
      enum: MODES,
      default: 'synthesize',
      description: 'synthesize makes a situation report, generate an Agent Builder workflow, and flow a Weir flow',
    },
    files: { type: 'array', items: { type: 'string' }, description: 'Files and folders of the workspace to read' },
    skip_navigator: { type: 'boolean', description: 'Make the workflow even if another tool would suit the request' },
    background: BACKGROUND,
  };
  return {
    name: 'auto',
    description: 'Turn a plain request into a situation report, a workflow or a flow, with scores and a verdict.',
    parameters: parameters(properties, 'request'),
    async call(args, call) {
      const { runner, runs, workspace } = site;
      const paths = pathsIn(site);
      const files: string[] = [];
      for (const file of (args.files as string[] | undefined) ?? [])
        files.push(relative('.', await paths.resolve(file)) || '.');
      const given = { mode: args.mode as Mode | undefined, skipNavigator: args.skip_navigator === true, files };
      const { pipelineSpec } = await import('../pipeline/pipeline.ts');
      const spec = await pipelineSpec(args.request as string, given, runner);
      // A folder's files were found by the pipeline, which knows neither the workspace's bounds nor its other links.
      for (const { label } of spec.data?.sources ?? []) {
        const file = label.sources[0]?.detail;
        if (file !== undefined) await paths.resolve(relative(workspace, file));
      }
      return runs.start({ ...spec, workspace }, call, args.background === true);
    },
  };
}

export function runTools({ runs }: Site): ServerTool[] {
  const task = { type: 'string', description: 'Give the output of this task, in place of the run’s' };
  return [
    {
      name: 'runs_list',
      description: 'List the latest runs that clients have started in this workspace.',
      parameters: parameters({}),
      readOnly: true,
      call: () => runs.list(),
    },
    {
      name: 'runs_show',
      description: 'Give the state and the output of a run.',
      parameters: parameters({ run_id: RUN_ID, task }, 'run_id'),
      readOnly: true,
      call: (args) => runs.show(args.run_id as string, (args.task as string | undefined) || undefined),
    },
    {
      name: 'runs_resume',
      description: 'Go on with a run that was interrupted, has failed or has waited. No finished call is repeated.',
      parameters: parameters({ run_id: RUN_ID, background: BACKGROUND }, 'run_id'),
      call: (args, call) => runs.resume(args.run_id as string, call, args.background === true),
    },
    {
      name: 'runs_cancel',
      description: 'End a run for good.',
      parameters: parameters({ run_id: RUN_ID }, 'run_id'),
      call: (args) => runs.cancel(args.run_id as string),
    },
  ];
}
