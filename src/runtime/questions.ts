import type { ApprovalRequest } from '../journal/events.ts';
import { recordAnswer, type Sitting } from './host.ts';

/** Puts a sitting's requests to `onApproval`, each once, and stores the answers. */
export class Questions {
  /** A request that `onApproval` has yet to answer has a controller. */
  private readonly asked = new Map<string, AbortController | undefined>();

  /** @param on `over` hears of each request that `onApproval` is done with, whether or not it gave an answer. */
  constructor(
    private readonly sitting: Sitting,
    private readonly on: { over(request: ApprovalRequest): void; fault(error: unknown): void },
  ) {}

  get pending(): boolean {
    return [...this.asked.values()].some((question) => question && !question.signal.aborted);
  }

  ask(requests: ApprovalRequest[]): void {
    for (const request of this.sitting.watch.onApproval ? requests : []) {
      if (this.asked.has(request.id)) continue;
      const question = new AbortController();
      this.asked.set(request.id, question);
      this.put(request, question.signal)
        .catch((error: unknown) => question.signal.aborted || this.on.fault(error))
        .finally(() => {
          this.asked.set(request.id, undefined);
          this.on.over(request);
        });
    }
  }

  /** Tells `onApproval` that these requests, or all, need no answer from it any more. */
  withdraw(ids: Iterable<string> = this.asked.keys()): void {
    for (const id of ids) this.asked.get(id)?.abort();
  }

  private async put(request: ApprovalRequest, signal: AbortSignal): Promise<void> {
    const { journal, bench, watch } = this.sitting;
    await bench.log.committed();
    const answer = await watch.onApproval?.(request, signal);
    if (answer !== undefined && !signal.aborted) await recordAnswer(journal, bench.runId, request, answer);
  }
}
