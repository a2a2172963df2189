import type { Environment } from '../config/folders.ts';
import type { Config } from '../config/types.ts';
import { buildTest } from './build-test.ts';
import { Credentials, enginePaths } from './credentials.ts';
import { fileChanges } from './file-changes.ts';
import { fileGrep } from './file-grep.ts';
import { fileRead } from './file-read.ts';
import { fileTree } from './file-tree.ts';
import type { Tool } from './types.ts';

export interface WorkspaceOptions {
  root: string;
  config: Pick<Config, 'commands' | 'limits'>;
  /** The engine's environment. A build gets only a few harmless variables from it. */
  env?: Environment;
  /** Files and folders to treat as credentials: a config or database that `env` does not point to. */
  secretPaths?: readonly string[];
}

/** The tools that work on a project's files. Make them once a run: they share what they learn of the workspace. */
export function workspaceTools({ root, config, env = process.env, secretPaths = [] }: WorkspaceOptions): Tool[] {
  const workspace = { root, credentials: new Credentials(root, [...enginePaths(env), ...secretPaths]) };
  return [
    fileTree(workspace),
    fileRead(workspace),
    fileGrep(workspace),
    ...fileChanges(workspace),
    buildTest(workspace, config, env),
  ];
}
