import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspaceTools } from '../../src/tools/files.ts';
import { toolArguments } from '../../src/tools/schema-check.ts';
import { agentDestination, gate } from '../../src/trust/gate.ts';
import { tempFolder } from '../support/runs.js';

/** The workspace tools, called as an agent's loop calls them. */
export function toolsAt(root, { commands = {}, timeout = 100, env, secretPaths } = {}) {
  const tools = workspaceTools({ root, config: { commands, limits: { build_timeout: timeout } }, env, secretPaths });
  async function call(name, args = {}, { clearance, maxChars = 20_000, signal = new AbortController().signal } = {}) {
    const tool = tools.find((each) => each.name === name);
    const checked = await toolArguments(tool, args);
    if (checked.problem) return { text: checked.problem, error: 'mistake' };
    const refusal = (label) => gate(label, agentDestination('auditor', clearance)).reason;
    return tool.call(checked.args, { signal, maxChars, refusal, callKey: 'key' });
  }
  return { root, tools, call, read: (path) => readFileSync(join(root, path), 'utf8') };
}

export const workspaceWith = (files, options) => toolsAt(tempFolder(files), options);

export const PRIVATE_KEY = '-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----\n';

/** A process that has ended but was not collected, as happens in containers, does not count. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
