export const scan = (fields = {}) => ({ kind: 'iterative', name: 'scan', mandate: 'Find every eval.', ...fields });

/** The file that a map request is about. */
export const fileOf = ({ prompt }) => /^Examine (.+) for what you were told/m.exec(prompt)?.[1];
export const isScout = ({ prompt }) => prompt.includes('## Files not read yet');

export const claim = (fields) => ({
  evidence: 'eval(input)',
  line: 1,
  description: 'Input is evaluated.',
  category: 'injection',
  severity: 'high',
  ...fields,
});

/** Reports each line that it is shown with `eval` in it. */
export function auditor(request) {
  if (!fileOf(request)) return 'The summary.';
  const lines = [...request.prompt.matchAll(/^(\d+)\t(.*eval.*)$/gm)];
  return { json: { findings: lines.map(([, line, evidence]) => claim({ line: Number(line), evidence })) } };
}

/** Files `src/f00.js` and so on. */
export function project(count, text = (index) => `const a = ${index};\neval(input);\n`) {
  const name = (index) => `src/f${String(index).padStart(2, '0')}.js`;
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), text(index)]));
}

export const filesAsked = (model) => model.requests.map(fileOf).filter(Boolean).sort();
