import { isRecord } from '../base/json.ts';
import type { ApprovalRequest } from '../journal/events.ts';
import { bold, dim, indented, lines, paint, revealed, type Text } from './styled-text.ts';

/** A request with its arguments in full. Nothing is cut short, and no character is hidden. */
export function requestText(request: ApprovalRequest): Text {
  const { id, task, kind, tool, reason, arguments: given } = request;
  const subject = tool
    ? [kind === 'in_doubt' ? ' may already have called ' : ' asks to call ', bold(oneLine(tool))]
    : ' asks for approval';
  const entries = isRecord(given) ? Object.entries(given) : given === undefined ? [] : [['details', given] as const];
  return lines([
    [paint('yellow', '? '), bold(oneLine(task)), subject, dim(`  (request ${id})`)],
    ...revealed(reason)
      .split('\n')
      .map((line) => `  ${line}`),
    ...entries
      .filter(([, value]) => value !== undefined)
      .map(([name, value]): Text => ['    ', paint('cyan', oneLine(name)), ':', valueText(value)]),
  ]);
}

const oneLine = (text: string): string => revealed(text).replaceAll('\n', '\\n');

function valueText(value: unknown): Text {
  const text = typeof value === 'string' && value.includes('\n') ? value : (JSON.stringify(value, null, 2) ?? '');
  if (!text.includes('\n')) return ` ${revealed(text)}`;
  return ['\n', indented(revealed(text), '      ')];
}
