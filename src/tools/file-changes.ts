import { isUtf8 } from 'node:buffer';
import { WORKSPACE } from '../trust/gate.ts';
import { workspaceLabel } from '../trust/label.ts';
import { replaceFile } from './atomic-write.ts';
import { failed, mistake, parameters } from './page.ts';
import { replaceOnce, savedLike } from './text-edit.ts';
import type { Tool, ToolContext, ToolResult } from './types.ts';
import { type FileContent, labelOf, notFound, readContent, textProblem, type Workspace } from './workspace.ts';
import { errorCode, type Place, resolveInside } from './workspace-path.ts';

/** Works out a file's new text from what is there now. It is asked again if someone else changes the file first. */
type Revise = (place: Place, file: FileContent | undefined) => Promise<Revision>;
type Revision = { text: string; report: string } | { problem: string };

const TRIES = 20;
const UNWRITABLE: Readonly<Record<string, string>> = {
  EACCES: 'it is read-only',
  EPERM: 'it is read-only',
  EEXIST: 'part of that path is a file, not a folder',
  ENOTDIR: 'part of that path is a file, not a folder',
  ELOOP: 'its folder was moved',
  ENAMETOOLONG: 'the name is too long',
};

/** `file_write` and `file_edit`. They share a queue for each file. */
export function fileChanges(workspace: Workspace): Tool[] {
  const queues = new Map<string, Promise<unknown>>();
  const change = async (path: string, context: ToolContext, revise: Revise): Promise<ToolResult> => {
    const place = await resolveInside(workspace.root, path);
    if ('problem' in place) return failed(place);
    const run = () => apply(workspace, place, context, revise);
    const mine = (queues.get(place.absolute) ?? Promise.resolve()).then(run, run);
    queues.set(place.absolute, mine);
    return mine.finally(() => queues.get(place.absolute) === mine && queues.delete(place.absolute));
  };
  const common = { label: workspaceLabel(), destination: WORKSPACE, resource: 'workspace' };
  const text = { type: 'string' };

  return [
    {
      ...common,
      name: 'file_write',
      description: 'Create a file, or replace all of its content.',
      parameters: parameters({ path: text, content: text }, 'path', 'content'),
      effect: 'idempotent',
      call(args, context) {
        const { path, content } = args as { path: string; content: string };
        return change(path, context, async (place, file) => {
          if (path.endsWith('/')) return { problem: `${path} names a folder. Writing a file creates its folders.` };
          return { text: savedLike(file?.bytes.toString() ?? '', content), report: `Wrote ${place.relative}.` };
        });
      },
    },
    {
      ...common,
      name: 'file_edit',
      description: 'Replace old_string with new_string in a file. old_string must be in it exactly once.',
      parameters: parameters(
        { path: text, old_string: { ...text, minLength: 1 }, new_string: text },
        'path',
        'old_string',
        'new_string',
      ),
      effect: 'edit',
      call(args, context) {
        const { path, old_string, new_string } = args as { path: string; old_string: string; new_string: string };
        return change(path, context, async (place, file) => {
          if (!file) return { problem: await notFound(place, context.signal) };
          if (old_string === new_string) return { problem: 'old_string and new_string are the same.' };
          const problem = textProblem(place, file);
          if (problem) return { problem };
          if (!isUtf8(file.bytes)) return { problem: `${place.asked} is not UTF-8, so an edit would damage it.` };
          const edit = replaceOnce(file.bytes.toString(), old_string, new_string);
          return 'problem' in edit
            ? edit
            : { text: edit.text, report: `Edited ${place.relative} at line ${edit.line}.` };
        });
      },
    },
  ];
}

async function apply(workspace: Workspace, place: Place, context: ToolContext, revise: Revise): Promise<ToolResult> {
  for (let tries = 0; tries < TRIES; tries++) {
    const file = await readContent(place);
    if (file && 'problem' in file) return failed(file);
    // Before anything that depends on the content: whether an edit matches would give a secret away piece by piece.
    const label = await labelOf(workspace.credentials, place, file);
    const refusal = context.refusal(label);
    if (refusal) return { text: refusal, error: 'refused' };
    const revision = await revise(place, file);
    if ('problem' in revision) return { ...mistake(revision.problem), label };
    try {
      if (await replaceFile(place.absolute, revision.text, file?.stats)) return { text: revision.report, label };
    } catch (error) {
      const reason = UNWRITABLE[errorCode(error) ?? ''];
      if (!reason) throw error;
      return mistake(`${place.asked} cannot be written: ${reason}.`);
    }
  }
  return { text: `Another program keeps changing ${place.asked}. Nothing was written.`, error: 'fault' };
}
