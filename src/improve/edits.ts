import { relative } from 'node:path';
import type { Agent } from '../agent/agent.ts';
import { workspaceOf } from '../agent/workspace.ts';
import type { JsonSchema } from '../base/json.ts';
import type { Tool } from '../tools/types.ts';
import { resolveInside } from '../tools/workspace-path.ts';
import type { Worktree } from './worktree.ts';

/**
 * A fix is a value and not a series of tool calls. So it can be applied again after a kill with nothing in doubt, and a
 * server can hold a small model to its form.
 */
export interface Proposal {
  edits: { path: string; old_string: string; new_string: string }[];
  summary: string;
}

const text = { type: 'string' };
export const PROPOSAL: JsonSchema = {
  type: 'object',
  properties: {
    edits: {
      type: 'array',
      maxItems: 20,
      items: {
        type: 'object',
        properties: { path: text, old_string: text, new_string: text },
        required: ['path', 'old_string', 'new_string'],
      },
    },
    summary: text,
  },
  required: ['edits', 'summary'],
};

export const proposalFormat = (
  file: string,
): string => `Reply with JSON alone: {"edits": [...], "summary": ...}. The summary says in a few words what you changed. Each edit has:
- "path": the file, such as ${file}
- "old_string": the text to replace, copied exactly, without line numbers. It must be in the file once. Empty for a new file.
- "new_string": the corrected text
If the code is right as it is, give no edits and say why in the summary.`;

/** A proposal as git holds it. `files` are from the top of the repository. */
export interface Change {
  tree: string;
  files: string[];
}

/** Applies the edits to `head`, all or none, through the file tools and so under their rules. */
export async function applyEdits(
  agent: Agent,
  worktree: Worktree,
  head: string,
  { edits }: Proposal,
): Promise<Change | { problem: string }> {
  const { job, signal } = agent;
  const { tools } = await workspaceOf(job.bench);
  const context = { signal, maxChars: 2000, refusal: agent.refusal.bind(agent), callKey: '' };
  const files = new Set<string>();
  await worktree.restore(head);
  try {
    for (const [index, { path, old_string, new_string }] of edits.entries()) {
      const rejected = (why: string, refused = true) => {
        if (refused) job.audit({ action: 'file_edit', decision: 'refused', reason: why });
        return { problem: `Edit ${index + 1} failed, so no edit was made. ${why}` };
      };
      const place = await resolveInside(job.bench.spec.workspace, path);
      if ('problem' in place) return rejected(place.problem, place.error === 'refused');
      const file = relative(worktree.site.worktree, place.absolute) || '.';
      const obstacle = await obstacleTo(worktree, file);
      if (obstacle) return rejected(`${path} ${obstacle}.`);
      if (!old_string && (await worktree.git.ask('cat-file', '-e', `${head}:${file}`)) !== undefined) {
        return rejected(`${path} exists, so old_string must be the text to replace.`, false);
      }
      const tool = tools.find(({ name }) => name === (old_string ? 'file_edit' : 'file_write')) as Tool;
      const result = await tool.call(
        old_string ? { path, old_string, new_string } : { path, content: new_string },
        context,
      );
      if (result.error) return rejected(result.text, result.error === 'refused');
      files.add(file);
    }
    const tree = await worktree.snapshot([...files]);
    if (!tree) return { problem: 'git cannot store these files as they would be, so no edit was made.' };
    const changed = await worktree.git.run('diff-tree', '-r', '-z', '--name-only', head, tree);
    return changed ? { tree, files: changed.split('\0').slice(0, -1) } : { problem: 'These edits change nothing.' };
  } finally {
    await worktree.restore(head);
  }
}

/** Why a change to this file could not be committed as it was tested. */
async function obstacleTo(worktree: Worktree, file: string): Promise<string | undefined> {
  const { git } = worktree;
  if (worktree.isDependency(file)) return 'belongs to a dependency, and not to the project';
  if (await git.ask('check-ignore', '--', `./${file}`)) return 'is ignored by git';
  const filter = (await git.run('check-attr', '-z', 'filter', '--', file)).split('\0')[2];
  // Without its filter, a file that git-crypt should encrypt would be committed in the clear.
  return filter === 'unspecified' || filter === 'unset'
    ? undefined
    : `needs the git filter "${filter}", which is not run`;
}
