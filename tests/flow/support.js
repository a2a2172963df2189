import { checkFlow, formatProblem } from '../../src/flow/load.ts';
import { tempFolder } from '../support/runs.js';

export const task = (id, more = {}) => ({ id, specialist: 'analyst', mandate: 'Work.', ...more });

/** The problems of a flow, given as text or as an object, one a line. */
export function problemsOf(flow, params, options) {
  const text = typeof flow === 'string' ? flow : JSON.stringify(flow);
  return checkFlow(text, params, options).problems.map(formatProblem).join('\n');
}

/** A folder with these files, which is removed after the test. Objects are written as JSON. */
export function folderWith(files) {
  const written = (content) =>
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content);
  return tempFolder(Object.fromEntries(Object.entries(files).map(([name, content]) => [name, written(content)])));
}
