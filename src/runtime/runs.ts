import { setTimeout as sleep } from 'node:timers/promises';
import { type TranscriptEntry, transcriptOf } from '../agent/transcript.ts';
import { WeirError } from '../base/errors.ts';
import { unlessUnknownRun } from '../journal/contract.ts';
import type { ApprovalRequest } from '../journal/events.ts';
import type { Journal, RunSpec, RunSummary } from '../journal/types.ts';
import { RunView } from '../journal/view.ts';
import { CANCELLED, recordAnswer } from './host.ts';
import { type RunResult, resultOf } from './result.ts';

/** How long `cancel` waits for a living owner to stop. */
const CANCEL_WAIT_MS = 10_000;

/** What can be done with stored runs without running them. It needs no config, model or server. */
export class Runs {
  private opened?: Promise<Journal>;

  /** @param store A journal, or the path of a SQLite one, which is opened on first use. */
  constructor(private readonly store: Journal | string) {}

  journal(): Promise<Journal> {
    const { store } = this;
    this.opened ??=
      typeof store === 'string'
        ? import('../journal/sqlite.ts').then(({ SqliteJournal }) => new SqliteJournal(store))
        : Promise.resolve(store);
    return this.opened;
  }

  async list(filter?: Parameters<Journal['list']>[0]): Promise<RunSummary[]> {
    return (await this.journal()).list(filter);
  }

  /** A run's spec, or nothing if there is no such run. */
  async find(id: string): Promise<RunSpec | undefined> {
    return (await this.journal()).spec(id).catch(unlessUnknownRun);
  }

  async view(id: string): Promise<RunView> {
    return new RunView((await (await this.journal()).events(id)).events);
  }

  async result(id: string): Promise<RunResult> {
    const journal = await this.journal();
    const { status } = await journal.summary(id);
    const [spec, view, { answers }] = await Promise.all([journal.spec(id), this.view(id), journal.inbox(id)]);
    return resultOf({ id, status, spec }, view, answers);
  }

  /** Empty once a finished run's transcripts have been deleted. */
  async transcript(id: string, task: string): Promise<TranscriptEntry[]> {
    return transcriptOf(await (await this.journal()).steps(id, task), (await this.view(id)).records);
  }

  /**
   * Answers one open request, named by its id, the start of its id, or its task. With no name it answers the only one,
   * or with `all` each of them. A running owner sees the answer by itself; a waiting run needs resuming.
   */
  async answer(
    id: string,
    answer: boolean | 'always',
    which: { request?: string; all?: boolean } = {},
  ): Promise<ApprovalRequest[]> {
    const { request: name, all } = which;
    const { requests, tasks } = await this.result(id);
    // A task may be named "a" or "db", which is also how another task's request id may begin.
    const byId = !!name && !Object.hasOwn(tasks, name);
    const chosen = requests.filter(
      (request) => name === undefined || request.task === name || (byId && request.id.startsWith(name)),
    );
    const listed = (some: ApprovalRequest[]): string =>
      some.map((request) => `\n  ${request.id}  ${request.task}: ${request.tool ?? request.kind}`).join('');
    if (requests.length === 0) throw new WeirError('conflict', `The run "${id}" has no open request.`);
    if (chosen.length === 0)
      throw new WeirError('input', `The run "${id}" has no open request "${name}". It has:${listed(requests)}`);
    if (chosen.length > 1 && !all)
      throw new WeirError('input', `Name one of these requests, or pass --all:${listed(chosen)}`);
    for (const request of chosen) await recordAnswer(await this.journal(), id, request, answer);
    return chosen;
  }

  /** Ends a run for good. A living owner first lets its side effects finish, so the result may still say `running`. */
  async cancel(id: string): Promise<RunResult> {
    const journal = await this.journal();
    const { status } = await journal.summary(id);
    if (status === 'completed')
      throw new WeirError('conflict', `The run "${id}" has completed, so there is nothing to cancel.`);
    await journal.requestCancel(id);
    for (let waited = 0; waited < CANCEL_WAIT_MS && (await journal.summary(id)).status === 'running'; waited += 50)
      await sleep(50);
    if (!['running', 'cancelled', 'completed'].includes((await journal.summary(id)).status)) {
      const log = await journal.claim(id);
      log.append({ type: 'run_ended', ...CANCELLED, at: Date.now() });
      await log.release({ status: 'cancelled' });
    }
    return this.result(id);
  }

  /** Deletes completed and cancelled runs, or with `all` those that could be resumed too. Gives their ids. */
  async prune({ olderThanMs = 0, all = false }: { olderThanMs?: number; all?: boolean } = {}): Promise<string[]> {
    const old = (await this.list()).filter(({ status, updatedAt }) => {
      return (all || status === 'completed' || status === 'cancelled') && updatedAt <= Date.now() - olderThanMs;
    });
    return (await this.journal()).remove(old.map(({ id }) => id));
  }

  async close(): Promise<void> {
    const opened = this.opened;
    this.opened = undefined;
    if (typeof this.store === 'string') await (await opened?.catch(() => undefined))?.close();
  }
}
