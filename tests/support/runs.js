import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { makeConfig } from '../../src/config/load.ts';
import { defineFlow, loadFlow } from '../../src/flow/load.ts';
import { allKinds } from '../../src/kinds/index.ts';
import { Runner } from '../../src/runtime/runner.ts';
import { scriptedModel } from '../../src/testing.ts';

/** A new folder with these files, removed when the test ends. Objects are written as JSON. */
export function tempFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'weir-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    const raw = typeof content === 'string' || ArrayBuffer.isView(content);
    writeFileSync(join(folder, path), raw ? content : JSON.stringify(content));
  }
  return folder;
}

/** A task with no tools, whose mandate is `do:ID`. */
export const task = (id, fields = {}) => ({ id, specialist: 'analyst', mandate: `do:${id}`, tools: [], ...fields });

/** The ID of the `do:ID` mandate that a request is for. */
export const taskOf = ({ prompt }) => /## Your task\ndo:(\S+)/.exec(prompt)?.[1];

export const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] });

/** A promise that the test settles. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/**
 * A runner on a real SQLite journal in a folder of its own, with a scripted model as the default one.
 * `again(options)` gives another on the same journal, as a new process would have.
 */
export function setUp(
  script,
  { config, files, modelSettings, home = tempFolder(), workspace = tempFolder(files), ...options } = {},
) {
  const model = scriptedModel(script, modelSettings);
  const env = { PATH: process.env.PATH, WEIR_HOME: home };
  const named = { default: model, ...options.named };
  const runner = new Runner({ kinds: allKinds, home, env, config: makeConfig(config, env), ...options, named });
  onTestFinished(() => runner.close());
  return {
    runner,
    model,
    home,
    workspace,
    asked: () => model.requests.map(taskOf),
    /** `flow` is YAML text, a flow object, or a list of tasks. */
    run(flow, { params, ...rest } = {}) {
      const whole = Array.isArray(flow) ? { tasks: flow } : flow;
      const loaded =
        typeof flow === 'string' ? loadFlow(flow, params) : defineFlow({ kind: 'dag', name: 'test', ...whole }, params);
      return runner.runFlow(loaded, { workspace, ...rest });
    },
    again: (more = {}, next = script) => setUp(next, { config, modelSettings, home, workspace, ...options, ...more }),
  };
}
