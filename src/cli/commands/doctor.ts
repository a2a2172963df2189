import { join } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../../base/errors.ts';
import { packageVersion } from '../../base/package.ts';
import { configFolder } from '../../config/folders.ts';
import { findConfig } from '../../config/load.ts';
import { type Check, diagnoseModels } from '../../models/diagnose.ts';
import type { Runner } from '../../runtime/runner.ts';
import { createMcpServers } from '../../tools/mcp.ts';
import { ripgrep } from '../../tools/ripgrep.ts';
import { sandboxAvailable } from '../../tools/sandbox.ts';
import { padded } from '../columns.ts';
import { signOf } from '../event-lines.ts';
import { EXIT } from '../exit-status.ts';
import { counted } from '../figures.ts';
import { type RunFlags, withClusterFlags, withModelFlags } from '../flags.ts';
import { bold } from '../styled-text.ts';
import type { Terminal } from '../terminal.ts';
import { withRunner } from '../with-runner.ts';

/** An optional check that fails takes away one feature, and does not fail the command. */
type Finding = Check & { optional?: boolean };

export function define(doctor: Command, terminal: Terminal): void {
  withClusterFlags(withModelFlags(doctor)).action((flags: RunFlags) =>
    withRunner(flags, terminal, async (runner) => {
      const checks: Finding[] = [];
      for await (const check of examine(runner, flags)) {
        checks.push(check);
        const sign = signOf(check.ok ? 'completed' : check.optional ? 'skipped' : 'failed');
        const detail = check.detail.replaceAll('\n', '\n    ');
        if (!terminal.json) terminal.print([sign, ' ', padded(bold(check.name), 14), ' ', detail]);
      }
      const ok = checks.every((check) => check.ok || check.optional);
      if (terminal.json) terminal.printJson({ ok, checks });
      if (!ok) process.exitCode = EXIT.failed;
    }),
  );
}

async function* examine(runner: Runner, flags: RunFlags): AsyncGenerator<Finding> {
  yield { name: 'weir', ok: true, detail: `${packageVersion()}, on Node ${process.versions.node}` };
  yield attempt('storage', async () => {
    const runs = counted((await runner.runs.list()).length, 'run');
    return `${flags.database ? 'The database' : runner.home} holds ${runs}.`;
  });
  yield attempt('file search', async () => {
    let version = '';
    for await (const text of ripgrep('/', ['--version'])) version += text;
    return version.split('\n')[0] as string;
  });
  const sandboxed = sandboxAvailable();
  const without = 'There is none (bubblewrap on Linux), so build_test asks before it runs code.';
  yield { name: 'sandbox', ok: sandboxed, optional: true, detail: sandboxed ? 'Builds run without network.' : without };

  const configured = await attempt('config', async () => {
    const file = findConfig({ file: flags.config });
    const { providers, mcp_servers } = runner.config;
    const contents = [
      counted(Object.keys(providers).length, 'provider'),
      counted(Object.keys(mcp_servers).length, 'MCP server'),
    ];
    return file
      ? `${file} has ${contents.join(' and ')}.`
      : `Defaults, since there is no ${join(configFolder(), 'config.yaml')}.`;
  });
  yield configured;
  if (!configured.ok) return;
  const { config, home } = runner;
  yield* await diagnoseModels({ config, home, model: flags.model, baseUrl: flags.baseUrl });
  const servers = createMcpServers(config);
  try {
    for (const name of Object.keys(config.mcp_servers))
      yield await attempt(`MCP ${name}`, async () => `It has ${counted((await servers.list(name)).length, 'tool')}.`);
  } finally {
    await servers.close();
  }
}

function attempt(name: string, look: () => Promise<string>): Promise<Check> {
  return look().then(
    (detail) => ({ name, ok: true, detail }),
    (error: unknown) => ({ name, ok: false, detail: messageOf(error) }),
  );
}
