import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { checkFlow, formatProblem } from '../../src/flow/load.ts';

export const task = (id, more = {}) => ({ id, specialist: 'analyst', mandate: 'Work.', ...more });

/** The problems of a flow, given as text or as an object, one a line. */
export function problemsOf(flow, params, options) {
  const text = typeof flow === 'string' ? flow : JSON.stringify(flow);
  return checkFlow(text, params, options).problems.map(formatProblem).join('\n');
}

/** A folder with these files, which is removed after the test. Objects are written as JSON. */
export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-flow-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return folder;
}
