import { excerpt } from '../../base/text.ts';
import { shippedFlows } from '../../flow/shipped.ts';
import { bold, dim, joined, lines, type Text } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';

export function listFlows(terminal: Terminal): void {
  const flows = shippedFlows();
  const entries = flows.map(({ name, kind, description, parameters }): Text => {
    const flags = Object.entries(parameters).map(([parameter, { default: value }]) =>
      value === undefined ? `--param ${parameter}=VALUE` : `[--param ${parameter}=${JSON.stringify(value)}]`,
    );
    const usage = flags.length > 0 ? [dim(`  ${flags.join(' ')}`)] : [];
    return lines([[bold(name), dim(` (${kind})`)], `  ${excerpt(description, 400)}`, ...usage]);
  });
  terminal.result(flows, () => joined(entries, '\n\n'));
}
