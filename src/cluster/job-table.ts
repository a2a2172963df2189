/**
 * The jobs that workers have been given. The dispatcher *issues* a job under a ticket, one worker *holds* it and hands it
 * back, and the dispatcher deletes its row or issues it under a new ticket.
 */
import type { Job } from '../engine/machine.ts';
import type { ApprovalRequest } from '../journal/events.ts';
import type { Epoch, Holder, JobEnded } from './batch.ts';
import type { Query } from './database.ts';
import { keyOf } from './schema.ts';
import type { Ticket } from './workflow.ts';

export type HandBack =
  | { state: 'ended'; result: JobEnded }
  | { state: 'parked'; result: { message: string; requests: ApprovalRequest[] } }
  /** The worker lacks something that the job needs. */
  | { state: 'declined'; result: string }
  /** No worker would do better, so the run stops. */
  | { state: 'broken'; result: string }
  | { state: 'returned'; result: null };

export type JobRow = (HandBack | { state: 'issued' | 'held'; result: unknown }) & {
  key: string;
  ticket: number;
  queue: string;
  cancelled: boolean;
  worker: string | null;
  /** The workers that have declined it. */
  declined: string[];
  /** How many workers were lost while they held it. */
  losses: number;
};

export interface Issue {
  job: Job;
  queue: string;
  cancelled: boolean;
}

const DECLINED = `CASE WHEN state = 'declined' THEN declined || worker ELSE declined END`;

export async function readJobs(query: Query, run: number): Promise<JobRow[]> {
  const rows = await query<JobRow & { result: string | null }>(
    `SELECT key, ticket::float8, queue, state, result, cancelled, worker, ${DECLINED} AS declined, losses
     FROM weir.jobs WHERE run = $1 ORDER BY ticket`,
    [run],
  );
  return rows.map((row) => ({ ...row, key: JSON.parse(row.key), result: JSON.parse(row.result ?? 'null') }));
}

/** Issues jobs in this order, for the first time or again. */
export async function issueJobs(query: Query, run: number, issues: Issue[]): Promise<Ticket[]> {
  if (issues.length === 0) return [];
  return query<Ticket>(
    `INSERT INTO weir.jobs AS old (run, name, key, data, queue, cancelled) SELECT $1, name, key, data, queue, cancelled
     FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::boolean[])
       WITH ORDINALITY AS j (name, key, data, queue, cancelled, n) ORDER BY n
     ON CONFLICT (run, name) DO UPDATE SET ticket = excluded.ticket, queue = excluded.queue, state = 'issued',
       cancelled = excluded.cancelled, worker = NULL, holder = NULL, writes = 0,
       declined = CASE WHEN old.state = 'declined' THEN old.declined || old.worker ELSE old.declined END
     RETURNING ticket::float8, queue`,
    [
      run,
      issues.map(({ job }) => keyOf(job.key)),
      issues.map(({ job }) => JSON.stringify(job.key)),
      issues.map(({ job }) => JSON.stringify(job)),
      issues.map(({ queue }) => queue),
      issues.map(({ cancelled }) => cancelled),
    ],
  );
}

/** Takes jobs back from their queue or holder, unless they have moved on since they were read. This is the fence. */
export async function revokeJobs(query: Query, rows: JobRow[]): Promise<void> {
  await query(
    `UPDATE weir.jobs j SET state = 'returned', holder = NULL, losses = losses + (j.state = 'held')::integer
     FROM unnest($1::bigint[], $2::text[]) AS seen (ticket, state)
     WHERE j.ticket = seen.ticket AND j.state = seen.state`,
    [rows.map(({ ticket }) => ticket), rows.map(({ state }) => state)],
  );
}

export async function cancelJobs(query: Query, rows: JobRow[]): Promise<void> {
  if (rows.length > 0) await query('UPDATE weir.jobs SET cancelled = true WHERE ticket = ANY ($1)', [tickets(rows)]);
}

export async function deleteJobs(query: Query, rows: JobRow[]): Promise<void> {
  if (rows.length > 0) await query('DELETE FROM weir.jobs WHERE ticket = ANY ($1)', [tickets(rows)]);
}

const tickets = (rows: JobRow[]): number[] => rows.map(({ ticket }) => ticket);

/** What a worker has to know about a job that it holds. */
export interface Standing {
  cancelled: boolean;
  /** The whole run is to stop. */
  stopped: boolean;
}

const STANDING = 'cancelled, stop IS NOT NULL OR cancel_requested AS stopped';

/** `busy`: the ticket is good, but not for this worker. `spent`: nobody has anything to do for it. */
export async function takeJob(
  query: Query,
  { run, epoch }: Epoch,
  ticket: number,
  { worker, holder }: { worker: string; holder: string },
): Promise<(Standing & { job: Job }) | 'busy' | 'spent'> {
  const [taken] = await query<Standing & { data: string }>(
    `UPDATE weir.jobs SET state = 'held', worker = $4, holder = $5 FROM weir.runs
     WHERE ticket = $3 AND run = $1 AND number = $1 AND epoch = $2
       AND (state = 'issued' AND NOT $4 = ANY (declined) OR holder = $5)
     RETURNING data, ${STANDING}`,
    [run, epoch, ticket, worker, holder],
  );
  if (taken) return { ...taken, job: JSON.parse(taken.data) as Job };
  const [open] = await query(
    `SELECT FROM weir.jobs WHERE ticket = $1
       AND (state = 'issued' OR state = 'held' AND worker IN (SELECT id FROM weir.live_workers))`,
    [ticket],
  );
  return open ? 'busy' : 'spent';
}

/** The standing of those tickets that are still held, by ticket. */
export async function standingOf(query: Query, held: number[]): Promise<Map<number, Standing>> {
  const rows = await query<Standing & { ticket: number }>(
    `SELECT ticket::float8, ${STANDING} FROM weir.jobs JOIN weir.runs ON number = run
     WHERE ticket = ANY ($1) AND state = 'held'`,
    [held],
  );
  return new Map(rows.map((row) => [row.ticket, row]));
}

/** For a job whose own log can no longer be written. It does nothing to one that has been taken from `holder`. */
export async function breakJob(query: Query, { ticket, id }: Holder, reason: string): Promise<void> {
  const update = `UPDATE weir.jobs SET state = 'broken', result = $3 WHERE ticket = $1 AND holder = $2 AND state = 'held'`;
  await query(update, [ticket, id, JSON.stringify(reason)]);
}
