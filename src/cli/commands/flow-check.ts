import { nameSome } from '../../agent/coverage.ts';
import { loadConfig } from '../../config/load.ts';
import type { Config } from '../../config/types.ts';
import { checkFlowFile, formatProblem } from '../../flow/load.ts';
import { surveyFlow } from '../../flow/survey.ts';
import { table } from '../columns.ts';
import { signOf } from '../event-lines.ts';
import { EXIT } from '../exit-status.ts';
import { counted } from '../figures.ts';
import type { SharedFlags, WorkspaceFlags } from '../flags.ts';
import { bold, dim, joined, lines, paint, type Text } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { workflowHint } from '../workflow-hint.ts';

interface CheckFlags extends SharedFlags, Pick<WorkspaceFlags, 'allow'> {
  param?: Record<string, string>;
}

export async function checkFlows(names: string[], flags: CheckFlags, terminal: Terminal): Promise<void> {
  const config = loadConfig({ file: flags.config });
  const flows = await Promise.all(names.map((name) => examine(name, flags, config)));
  const valid = flows.every((flow) => flow.valid);
  terminal.result({ valid, flows }, () => joined(flows.map(describe), '\n\n'));
  if (!valid) process.exitCode = EXIT.badInput;
}

async function examine(given: string, { param, allow }: CheckFlags, config: Config) {
  const { flow, problems: written } = checkFlowFile(given, param, { catalogue: { ...config, tools: [] } });
  const { endpoints = [], grants = [], problems: paths = [] } = flow ? surveyFlow(flow, config, allow) : {};
  const hint = flow ? undefined : await workflowHint(given, 'check');
  const problems = [...(hint ?? written), ...paths.map((problem) => ({ ...problem, file: problem.file ?? given }))];
  const valid = problems.every(({ severity }) => severity !== 'error');
  return { file: given, name: flow?.name, kind: flow?.kind, valid, problems, endpoints, grants };
}

function describe({ file, kind, valid, problems, endpoints, grants }: Awaited<ReturnType<typeof examine>>): Text {
  const count = (severity: string): string[] => {
    const found = problems.filter((problem) => problem.severity === severity).length;
    return found > 0 ? [counted(found, severity)] : [];
  };
  const verdict = [...(valid ? [`a valid ${kind} flow`] : []), ...count('error'), ...count('warning')].join(', ');
  const rows: Text[][] = [
    ...endpoints.map(({ kind: type, name, address, clearance, agents }) => [
      dim(`  ${type}`),
      address && address !== name ? `${name} (${address})` : name,
      `may see ${clearance} data, for ${nameSome(agents)}`,
    ]),
    ...grants.map(({ agent, grants: held }) => [dim('  grant'), agent, held.join(', ')]),
  ];
  return lines([
    [signOf(valid ? 'completed' : 'failed'), ' ', bold(file), `: ${verdict}`],
    ...(rows.length > 0 ? [table(rows)] : []),
    ...problems.map((problem) => paint(problem.severity === 'error' ? 'red' : 'yellow', formatProblem(problem))),
  ]);
}
