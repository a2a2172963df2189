import { WeirError } from '../base/errors.ts';
import type { Price } from '../config/types.ts';
import type { Budget, Cells, RunLog } from '../journal/types.ts';
import type { RunView } from '../journal/view.ts';
import type { BoundModel, TokenCount } from '../models/types.ts';
import { type JobContext, Suspended } from './job.ts';

const SPACE = 'budget';
const SPENT = 'spent';

interface Amount {
  tokens: number;
  cost: number;
}

/** A call's claim on the budget. */
export interface Hold {
  /** The output tokens that it covers. */
  output: number;
  /** Swaps the claim for what was used, in one commit with whatever `record` appends. */
  settle<T>(used: TokenCount, record: () => T): Promise<T>;
}

export function costOf({ input, output, cached = 0 }: TokenCount, price: Price | undefined): number | undefined {
  if (!price) return undefined;
  return ((input - cached) * price.input + cached * (price.cached_input ?? price.input) + output * price.output) / 1e6;
}

/** The limits that a call to this model is under, if any. */
export function limitsFor(job: JobContext, model: BoundModel): Budget | undefined {
  const { budget, config } = job.bench;
  if (budget.cost !== undefined && !model.price) {
    throw new WeirError(
      'setup',
      `The price of ${model.name} is unknown, so a cost limit cannot be kept. ` +
        `Give "price" (dollars a million input and output tokens) under "models" in the config, or lift the limit with --max-cost none.`,
    );
  }
  if (budget.tokens !== undefined || budget.cost !== undefined) return budget;
  return model.hosted ? { tokens: config.limits.hosted_tokens } : undefined;
}

/** Starts the ledger from the run's history. Call it when a run is taken up, while no call is in flight. */
export async function openLedger(log: RunLog, budget: Budget, view: RunView): Promise<void> {
  if (view.startedAt === undefined) return;
  const own = budget.tokens !== undefined || budget.cost !== undefined;
  const tokens = own ? view.usage.input_tokens + view.usage.output_tokens : view.hostedTokens;
  await log.exclusive<Amount, void>(SPACE, (cells) => {
    for (const [cell] of cells.entries()) cells.delete(cell);
    cells.set(SPENT, { tokens, cost: view.knownCost });
  });
}

/** Frees what jobs had claimed when their process was lost. */
export function dropHolds(log: Pick<RunLog, 'exclusive'>, jobs: string[]): Promise<void> {
  return log.exclusive<Amount, void>(SPACE, (cells) => {
    for (const [cell] of cells.entries()) if (jobs.some((job) => cell.startsWith(`${job} `))) cells.delete(cell);
  });
}

/**
 * Claims a call's input, and between `least` and `wanted` tokens of output. It waits while calls in flight hold what it
 * needs, and suspends the job when the budget itself is too small.
 */
export async function reserve(
  job: JobContext,
  key: string,
  call: { limits: Budget; price?: Price; input: number; least: number; wanted: number; signal: AbortSignal },
): Promise<Hold> {
  const { log } = job.bench;
  const { limits, price, input, least, wanted, signal } = call;
  const cell = `${job.job.key} ${key}`;
  const amount = (used: TokenCount): Amount => ({ tokens: used.input + used.output, cost: costOf(used, price) ?? 0 });

  const outputLeft = (taken: Amount[]): number => {
    const sum = taken.reduce(add, amount({ input, output: 0 }));
    const dollars = (limits.cost ?? Infinity) - sum.cost;
    const byCost = dollars < 0 ? -1 : price?.output ? (dollars * 1e6) / price.output : Infinity;
    return Math.floor(Math.min((limits.tokens ?? Infinity) - sum.tokens, byCost));
  };

  for (;;) {
    signal.throwIfAborted();
    let change: Promise<void> | undefined;
    const output = await log.exclusive<Amount, number | Suspended | undefined>(SPACE, (cells) => {
      const others = cells.entries().filter(([name]) => name !== cell);
      const granted = Math.min(wanted, outputLeft(others.map(([, held]) => held)));
      const spent = spentIn(cells);
      if (granted < wanted && others.some(([name]) => name !== SPENT)) {
        change = log.changed(SPACE);
        return undefined;
      }
      if (granted < least) return exhausted(limits, spent, input + least);
      cells.set(cell, amount({ input, output: granted }));
      return granted;
    });
    if (output instanceof Suspended) throw output;
    if (output === undefined) {
      await change;
      continue;
    }
    return {
      output,
      settle: (used, record) =>
        log.exclusive(SPACE, (cells: Cells<Amount>) => {
          cells.delete(cell);
          cells.set(SPENT, add(spentIn(cells), amount(used)));
          return record();
        }),
    };
  }
}

const add = (a: Amount, b: Amount): Amount => ({ tokens: a.tokens + b.tokens, cost: a.cost + b.cost });
const spentIn = (cells: Cells<Amount>): Amount => cells.get(SPENT) ?? { tokens: 0, cost: 0 };

function exhausted(limits: Budget, spent: Amount, needed: number): Suspended {
  return new Suspended(
    spent.tokens + needed > (limits.tokens ?? Infinity)
      ? `The run has used ${spent.tokens} of its ${limits.tokens} tokens, and the next call needs about ${needed}. ` +
          'Resume it with a higher --max-tokens.'
      : `The run has spent $${spent.cost.toFixed(4)} of its $${limits.cost}, and the next call could pass that. ` +
          'Resume it with a higher --max-cost.',
  );
}
