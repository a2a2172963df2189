import { checkFlow, formatProblem } from '../../src/flow/load.ts';

export const task = (id, more = {}) => ({ id, specialist: 'analyst', mandate: 'Work.', ...more });

/** The problems of a flow, given as text or as an object, one a line. */
export function problemsOf(flow, params, options) {
  const text = typeof flow === 'string' ? flow : JSON.stringify(flow);
  return checkFlow(text, params, options).problems.map(formatProblem).join('\n');
}
