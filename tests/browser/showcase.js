// The run in docs/images/run.png: a flow, a project for it to read, and a model's side of it.
import { setTimeout as sleep } from 'node:timers/promises';
import { latch } from '../support/runs.js';
import { promptOf } from './browser.js';

const modules = Array.from({ length: 120 }, (_, index) => `module-${index}`);

const flow = {
  kind: 'dag',
  name: 'release-review',
  description: 'Decide whether a release is safe to ship.',
  keep_transcripts: true,
  parameters: { version: { type: 'string', description: 'The release to review', default: '2.4.0' } },
  tasks: [
    { id: 'plan', specialist: 'analyst', mandate: 'Plan the review of {{ version }}.', generates_tasks: true },
    {
      id: 'inventory',
      specialist: 'analyst',
      mandate: 'List the changed modules.',
      output_schema: { type: 'array', items: { type: 'string' } },
    },
    {
      id: 'scan',
      specialist: 'reviewer',
      mandate: 'Scan {{ item }}.',
      depends_on: ['inventory'],
      for_each: 'tasks.inventory.output',
      tools: [],
    },
    { id: 'report', specialist: 'synthesizer', mandate: 'Write the report.', depends_on: ['plan', 'scan'] },
    {
      id: 'sign-off',
      specialist: 'reviewer',
      mandate: 'Check the report.',
      depends_on: ['report'],
      back_edges: [{ target: 'report', condition: 'output_contains:REVISE', max_iterations: 2 }],
    },
  ],
};

const FINDINGS = `## One fault blocks the release

\`findUser\` builds its query from the request, so a crafted name can read any row.

| Severity | Where | Fault |
|---|---|---|
| **High** | \`auth.js:12\` | SQL injection |
| Medium | \`auth.js:31\` | Sessions never expire |
| Low | \`auth.js:8\` | Errors name the table |

### Suggested fix

\`\`\`js
const user = await db.get(
  'SELECT * FROM users WHERE name = ?',
  [name],
);
\`\`\`

- Expire sessions after 12 hours.
- Add a test with a quote in the name.`;

/** `held(mandate)` may give a promise that keeps that task's reply back. */
export function showcase(held = () => {}) {
  let reviews = 0;
  // The scans would take every slot of the model, so they start only once the planned tasks have theirs.
  const [audited, searched] = [latch(), latch()];
  const reply = (mandate, read) => {
    if (mandate.startsWith('Plan')) {
      const planned = (id, specialist, text) => ({ id, specialist, mandate: text });
      const tasks = [
        planned('security', 'auditor', 'Audit the sign-in code.'),
        planned('upgrade-notes', 'analyst', 'Find breaking changes.'),
      ];
      return JSON.stringify(tasks);
    }
    if (mandate.startsWith('List')) return JSON.stringify(modules);
    if (mandate.startsWith('Audit') && !read) {
      const calls = [
        { name: 'file_read', arguments: { path: 'src/auth.js' } },
        { name: 'file_read', arguments: { path: '.env' } },
        { name: 'bb_publish', arguments: { key: 'blockers', value: 'SQL injection in src/auth.js' } },
      ];
      return { toolCalls: calls };
    }
    if (mandate.startsWith('Check')) return ++reviews === 1 ? 'REVISE: give a fix.' : FINDINGS;
    return /^(Audit|Write)/.test(mandate) ? FINDINGS : 'Nothing to report.';
  };
  return {
    files: { 'release-review.yaml': flow, 'src/auth.js': 'export function findUser(name) {}\n', '.env': 'KEY=1\n' },
    config: {
      models: { default: { model: 'test/test-model', price: { input: 3, output: 15 }, context_window: 64_000 } },
    },
    async model(body) {
      const mandate = /## Your task\n(.*)/.exec(promptOf(body))?.[1] ?? '';
      const read = body.messages.some(({ role }) => role === 'tool');
      if (mandate.startsWith('Audit') && read) audited.open();
      if (mandate.startsWith('Find')) searched.open();
      if (mandate.startsWith('List')) await Promise.all([audited, searched]);
      await sleep(mandate.startsWith('Scan') ? 60 + (mandate.charCodeAt(mandate.length - 2) % 5) * 30 : 500);
      await held(mandate);
      return reply(mandate, read);
    },
  };
}
