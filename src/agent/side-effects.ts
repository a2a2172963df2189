import type { ApprovalRequest } from '../journal/events.ts';
import type { Cells } from '../journal/types.ts';
import type { ToolCall } from '../models/types.ts';
import { approvalId, type JobContext } from './job.ts';
import type { CallResult } from './tool-calls.ts';

/** What is known of a call that must not be made twice. It outlives attempts, loops and processes. */
export interface Effect {
  tries: number;
  /** The latest try has no known outcome. */
  open?: boolean;
  result?: CallResult;
}

/** A task's calls that must not be made twice, as one attempt sees them. Each has a cell in the journal. */
export class SideEffects {
  private readonly claimed = new Set<string>();

  constructor(private readonly job: JobContext) {}

  /** An attempt may mean the same call twice, so its Nth such call stands for the Nth of any earlier attempt. */
  claim(request: string): string {
    let occurrence = 1;
    while (this.claimed.has(`${request}:${occurrence}`)) occurrence++;
    this.claimed.add(`${request}:${occurrence}`);
    return `${request}:${occurrence}`;
  }

  /** The call did not happen, so trying it again is the same call and not a second one. */
  unclaim(cell: string): void {
    this.claimed.delete(cell);
  }

  known(cell: string): Promise<Effect | undefined> {
    return this.change((cells) => cells.get(cell));
  }

  /** Notes that a try starts, and gives its number. */
  begin(cell: string): Promise<number> {
    return this.change((cells) => {
      const tries = (cells.get(cell)?.tries ?? 0) + 1;
      cells.set(cell, { tries, open: true });
      return tries;
    });
  }

  /** Ends a try, in one commit with whatever `record` appends. Without a `result`, the call may be made again. */
  end(cell: string, result?: CallResult, record?: () => unknown): Promise<void> {
    return this.change((cells) => {
      // The count stays, so that an answer about one try never covers another.
      cells.set(cell, { tries: cells.get(cell)?.tries ?? 0, result });
      record?.();
    });
  }

  /** The question for a person about a try whose outcome is unknown. */
  doubt(
    cell: string,
    call: ToolCall,
    tries: number,
    cause = 'The run stopped while it was under way.',
  ): ApprovalRequest {
    const { task } = this.job;
    return {
      id: approvalId(task, cell, String(tries)),
      task,
      kind: 'in_doubt',
      tool: call.name,
      arguments: call.arguments,
      reason: `The call to ${call.name} may or may not have happened. ${cause} Approve to make it again, or deny to go on without it.`,
    };
  }

  private change<T>(work: (cells: Cells<Effect>) => T): Promise<T> {
    return this.job.bench.log.exclusive(`effects:${this.job.task}`, work);
  }
}
