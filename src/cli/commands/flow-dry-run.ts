import type { FlowDefinition } from '../../flow/types.ts';
import type { CallRange } from '../../runtime/call-range.ts';
import { dryRun, type TaskPreview } from '../../runtime/dry-run.ts';
import type { FlowInput } from '../../runtime/flow-spec.ts';
import { counted, grouped } from '../figures.ts';
import type { SharedFlags } from '../flags.ts';
import { bold, dim, indented, lines, paragraphs, type Text } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';

export async function showDryRun(
  flow: FlowDefinition,
  given: FlowInput,
  flags: SharedFlags,
  terminal: Terminal,
): Promise<void> {
  const preview = await dryRun(flow, given, { model: flags.model, baseUrl: flags.baseUrl, configFile: flags.config });
  terminal.result(preview, () =>
    paragraphs([
      [bold(preview.name), dim(` (${preview.kind}) in ${preview.workspace}`)],
      ...preview.tasks.map(taskText),
      [
        bold(`In all: ${showRange(preview.calls)}.`),
        ' Retries and condensing add to that. Nothing was sent or stored.',
      ],
    ]),
  );
}

function showRange({ min, max }: CallRange): string {
  if (max === null) return min > 0 ? `${grouped(min)} or more model calls` : 'as many model calls as the data needs';
  return min === max ? counted(max, 'model call') : `${grouped(min)} to ${counted(max, 'model call')}`;
}

function taskText({ id, stage, depends_on, model, tools, system, prompt, calls, notes }: TaskPreview): Text {
  const fact = (name: string, value: string | undefined): Text[] =>
    value ? [[dim(`   ${name.padEnd(7)}`), value]] : [];
  const quoted = (name: string, text: string | undefined): Text[] =>
    text ? [dim(`   ${name}`), indented(text.trimEnd(), '   ')] : [];
  return lines([
    [dim(`${stage}. `), bold(id)],
    ...fact('after', depends_on.join(', ')),
    ...fact('model', model),
    ...fact('tools', model && (tools.join(', ') || 'none')),
    ...fact('calls', showRange(calls)),
    ...notes.flatMap((note) => fact('note', note)),
    ...quoted('system', system),
    ...quoted('prompt', prompt),
  ]);
}
