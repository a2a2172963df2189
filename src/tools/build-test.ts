import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { WeirError } from '../base/errors.ts';
import type { Environment } from '../config/folders.ts';
import type { Config } from '../config/types.ts';
import { WORKSPACE } from '../trust/gate.ts';
import { workspaceLabel } from '../trust/label.ts';
import { failed, mistake, Page, parameters } from './page.ts';
import { projectCommand, runProjectCommand, sandboxAvailable } from './project-command.ts';
import type { Tool } from './types.ts';
import { notFound, type Workspace } from './workspace.ts';
import { resolveInside } from './workspace-path.ts';

const NO_SANDBOX =
  "build_test runs the project's code, an agent's edits included, and this machine has no working sandbox " +
  '(bubblewrap or sandbox-exec). That code could read your files and credentials and reach the network.';

export function buildTest(workspace: Workspace, config: Pick<Config, 'commands' | 'limits'>, env: Environment): Tool {
  let probed: boolean | undefined;
  const sandboxed = (): boolean => (probed ??= sandboxAvailable(env));
  return {
    name: 'build_test',
    description: "Run the project's own build or tests, and get the output.",
    parameters: parameters(
      { command: { type: 'string', enum: ['build', 'test'] }, path: { type: 'string', description: 'Project folder' } },
      'command',
    ),
    effect: 'idempotent',
    stoppable: true,
    label: workspaceLabel('build output'),
    destination: WORKSPACE,
    resource: 'workspace',
    // A getter, so that a run with no builds does not pay for the probe.
    get consent() {
      return sandboxed() ? undefined : NO_SANDBOX;
    },
    async call(args, { signal, maxChars }) {
      const { command: which, path = '.' } = args as { command: 'build' | 'test'; path?: string };
      const place = await resolveInside(workspace.root, path === '/' ? '.' : path);
      if ('problem' in place) return failed(place);
      if (!existsSync(place.absolute)) return mistake(await notFound(place, signal));

      // Models name a test file or a source folder; the project is the nearest one around it.
      let cwd = statSync(place.absolute).isDirectory() ? place.absolute : dirname(place.absolute);
      if (config.commands[which]) cwd = place.root;
      while (cwd !== place.root && !projectCommand(cwd, which, config)) cwd = dirname(cwd);
      const command = projectCommand(cwd, which, config);
      if (!command) {
        return mistake(`The project has no ${which} command. A person can set "commands.${which}" in the config.`);
      }

      const timeoutSeconds = config.limits.build_timeout;
      try {
        const { exitCode, output, timedOut } = await runProjectCommand({
          root: place.root,
          cwd,
          command,
          timeoutSeconds,
          env,
          signal,
          sandbox: sandboxed(),
          secretPaths: await workspace.credentials.paths(),
          maxChars: new Page(maxChars).room,
        });
        const verdict = exitCode === 0 ? 'passed' : `failed with exit status ${exitCode}`;
        const outcome = timedOut ? `was stopped after ${timeoutSeconds} s` : verdict;
        // Failing tests are an answer, not a broken tool.
        return { text: `${command.join(' ')} ${outcome}.\n${output}`.trim(), error: timedOut ? 'fault' : undefined };
      } catch (error) {
        if (error instanceof WeirError) return { text: error.message, error: 'fault' };
        throw error;
      }
    },
  };
}
