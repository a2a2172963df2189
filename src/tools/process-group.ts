import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../config/folders.ts';

/** A program with all that it starts. */
export interface ProcessGroup {
  child: ChildProcessWithoutNullStreams;
  /** Settles when the program has exited, the rest of its group is ended and its output is read. Never rejects. */
  ended: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  /** Asks the group to stop, forces it after a moment, and waits. */
  stop(): Promise<void>;
}

const GRACE_MS = 2000;

/** Waits for its input to close, which happens however this process dies, and then ends the group. */
const WATCHDOG = 'read -r _; kill -TERM "-$1" && sleep 2; kill -KILL "-$1"';

const BASIC_VARIABLES = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|SYSTEMROOT|PATHEXT|TEMP)$/i;

/** Only what a program needs in order to run, and the variables that `also` matches. */
export function safeEnvironment(env: Environment, also?: RegExp): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => BASIC_VARIABLES.test(name) || also?.test(name)));
}

/** Starts a program without a shell, in a group that does not outlive this process. Rejects if it cannot start. */
export async function startGroup(
  [program = '', ...args]: readonly string[],
  options: { cwd?: string; env: Environment },
): Promise<ProcessGroup> {
  const hasGroups = process.platform !== 'win32';
  const child = spawn(program, args, { ...options, detached: hasGroups, windowsHide: true });
  const { pid } = child;
  if (pid === undefined) throw (await once(child, 'error'))[0];
  const watchdog = hasGroups
    ? spawn('/bin/sh', ['-c', WATCHDOG, 'weir-watchdog', String(pid)], {
        cwd: '/',
        env: { PATH: '/usr/bin:/bin' },
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
      }).on('error', () => {})
    : undefined;
  // Writing to a program that has exited is reported through `ended`.
  child.stdin.on('error', () => {});

  let exited = false;
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      // Once the group is gone, its number may be somebody else's.
      if (!exited) process.kill(hasGroups ? -pid : pid, signal);
    } catch {
      // Nothing is left in the group.
    }
  };
  const closed = new Promise((resolve) => child.once('close', resolve));
  const ended: ProcessGroup['ended'] = new Promise((resolve) => {
    child.once('exit', async (code, signal) => {
      signalGroup('SIGKILL');
      exited = true;
      watchdog?.kill('SIGKILL');
      // A process that left the group could hold the pipes open for ever.
      await within(GRACE_MS, closed);
      child.stdout.destroy();
      child.stderr.destroy();
      resolve({ code, signal });
    });
  });
  return {
    child,
    ended,
    async stop() {
      signalGroup('SIGTERM');
      await within(GRACE_MS, ended);
      signalGroup('SIGKILL');
      await ended;
    },
  };
}

/** Waits for `work`, but no longer than `ms`. The timer does not keep the process alive. */
export async function within(ms: number, work: Promise<unknown>): Promise<void> {
  await Promise.race([work, sleep(ms, undefined, { ref: false })]);
}
