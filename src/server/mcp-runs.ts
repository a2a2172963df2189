import { randomBytes } from 'node:crypto';
import { realpath } from 'node:fs/promises';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { WeirError } from '../base/errors.ts';
import type { RunEvent } from '../journal/events.ts';
import type { RunSpec } from '../journal/types.ts';
import { Disclosure } from '../runtime/disclosure.ts';
import type { Watch } from '../runtime/host.ts';
import type { Runner } from '../runtime/runner.ts';
import { contains } from '../tools/workspace-path.ts';
import { Progress, type SendProgress } from './mcp-progress.ts';
import { CLIENT, reportOn, toolResult } from './mcp-report.ts';

/** One tool call, as a run needs it. */
export interface Call {
  /** Aborts when the client cancels. */
  signal: AbortSignal;
  /** Absent if the client asked for no progress. */
  progress?: SendProgress;
}

const PREFIX = 'mcp-';
const MOST_AT_ONCE = 8;
const MOST_LISTED = 20;

/** The runs that clients have started in one workspace. No other run exists for a client. */
export class ClientRuns {
  private readonly active = new Set<Promise<unknown>>();
  private readonly closing = new AbortController();

  /** @param onFault Hears of what goes wrong in a run that no call waits for. */
  constructor(
    private readonly runner: Runner,
    private readonly workspace: string,
    private readonly onFault: (error: unknown) => void,
  ) {}

  start(spec: RunSpec, call: Call, background: boolean): Promise<CallToolResult> {
    const runId = PREFIX + randomBytes(6).toString('hex');
    return this.follow({ id: runId, spec, history: [] }, call, background, (watch) =>
      this.runner.start(spec, { ...watch, runId }),
    );
  }

  async resume(id: string, call: Call, background: boolean): Promise<CallToolResult> {
    const spec = await this.require(id);
    const { events } = await (await this.runner.runs.journal()).events(id);
    return this.follow({ id, spec, history: events }, call, background, (watch) => this.runner.resume(id, watch));
  }

  async show(id: string, task?: string): Promise<CallToolResult> {
    await this.require(id);
    return { ...(await reportOn(this.runner.runs, id, task)), isError: false };
  }

  async cancel(id: string): Promise<CallToolResult> {
    await this.require(id);
    await this.runner.runs.cancel(id);
    return this.show(id);
  }

  async list(): Promise<CallToolResult> {
    const runs: { run_id: string; name: string; status: string; started: string }[] = [];
    for (const { id, name, kind, status, createdAt } of await this.runner.runs.list()) {
      const spec = runs.length < MOST_LISTED && (await this.find(id));
      if (!spec) continue;
      const shown = new Disclosure(spec, CLIENT).allowsWritten(name) ? name : kind;
      runs.push({ run_id: id, name: shown, status, started: new Date(createdAt).toISOString() });
    }
    const lines = runs.map((run) => Object.values(run).join('  '));
    return toolResult({ runs }, null, runs.length > 0 ? lines : ['There are no runs.']);
  }

  /** Interrupts every run, and waits until each is stored and its programs have ended. */
  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.active);
  }

  private async follow(
    { id, spec, history }: { id: string; spec: RunSpec; history: RunEvent[] },
    call: Call,
    background: boolean,
    carry: (watch: Watch) => Promise<unknown>,
  ): Promise<CallToolResult> {
    if (this.closing.signal.aborted || call.signal.aborted) throw new WeirError('conflict', 'The call was cancelled.');
    if (this.active.size >= MOST_AT_ONCE)
      throw new WeirError('conflict', `${MOST_AT_ONCE} runs are under way. Wait for one to end, or cancel one.`);
    let progress: Progress | undefined;
    await new Promise((resolve, reject) => {
      const run = carry({
        signal: background ? this.closing.signal : AbortSignal.any([this.closing.signal, call.signal]),
        onStart(started) {
          if (background) resolve(undefined);
          else if (call.progress)
            progress = new Progress(started, new Disclosure(spec, CLIENT, history), call.progress);
        },
        onEvent: (event) => progress?.apply(event),
      }).finally(() => {
        progress?.stop();
        this.active.delete(run);
      });
      this.active.add(run);
      run.then(resolve, reject);
      if (background) run.catch(this.onFault);
    });
    return reportOn(this.runner.runs, id);
  }

  /** The folder is looked at again, since a link may have taken its place. */
  private async find(id: string): Promise<RunSpec | undefined> {
    const spec = id.startsWith(PREFIX) ? await this.runner.runs.find(id) : undefined;
    if (!spec || spec.allow.length > 0) return undefined;
    return contains(this.workspace, await realpath(spec.workspace).catch(() => spec.workspace)) ? spec : undefined;
  }

  private async require(id: string): Promise<RunSpec> {
    const spec = await this.find(id);
    if (!spec) throw new WeirError('input', `No client has started a run "${id}" in this workspace. See runs_list.`);
    return spec;
  }
}
