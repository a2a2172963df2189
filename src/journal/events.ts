import type { Note, Outcome } from '../engine/machine.ts';
import type { Label } from '../trust/label.ts';

export type RunStatus = 'running' | 'completed' | 'failed' | 'waiting' | 'interrupted' | 'cancelled';

/** What a job leaves behind. It never changes, and it stays until the run is pruned. */
export interface JobRecord {
  outcome: Outcome;
  output?: string;
  /** The output as a value, such as a typed output or a plan. */
  data?: unknown;
  error?: string;
  /** Covers all of the record, unless `taint` is there. */
  label: Label;
  /** All that a declassifying agent read. Then `label` covers `output` and `data` alone. */
  taint?: Label;
  attempts?: number;
  score?: number;
  /** What a judge had to say, for the task that a back-edge sends the work to. */
  notes?: string[];
  /** A back-edge's condition still held when it could fire no more. */
  loopExhausted?: boolean;
  /** Workspace files whose text the agent saw. */
  files?: FileRead[];
  /** What a rerun compares, to tell whether this result still holds. */
  basis?: Basis;
  /** In a rerun: the result was taken over, or why it was not. */
  rerun?: { reused: boolean; reason: string };
}

export interface Basis {
  definition: string;
  model: string;
  inputs: string;
  /** Of the files that the engine put in its prompt. */
  supplied?: string;
  /** Reads of the workspace, each with a digest of what it gave. */
  reads?: { tool: string; args: Record<string, unknown>; digest: string; maxChars?: number }[];
  /** A tool that it called, whose result cannot be checked. */
  unchecked?: string;
}

/** A question for a person. The id is a digest of all that it covers, so an answer fits nothing else. */
export interface ApprovalRequest {
  id: string;
  task: string;
  /** For `in_doubt`, approving makes the call again and denying skips it. */
  kind: 'task' | 'tool' | 'grant' | 'in_doubt' | 'consent' | 'change';
  reason: string;
  tool?: string;
  arguments?: unknown;
  /** Set when the person may approve such calls for the rest of the run: the id under which that is kept. */
  standing?: string;
}

export interface AuditEntry {
  task: string;
  /** `mesh_post`, `handoff`, `model`, or any tool's name. */
  action: string;
  decision: 'allowed' | 'refused' | 'approved' | 'denied' | 'declassified';
  target?: string;
  reason?: string;
  label: Label;
}

export type EventBody =
  | Note
  /** A process took the run up, for the first time or again. */
  | { type: 'run_started' }
  /** A failed run was resumed. */
  | { type: 'retry' }
  | { type: 'job_ended'; job: string; task: string; record: JobRecord }
  /** A call left its queue. */
  | { type: 'model_started'; task: string }
  | {
      type: 'model_call';
      task: string;
      /** `agent`, `judge`, `verifier`, `condense`, or a job's own word. */
      role: string;
      model: string;
      provider: string;
      hosted?: boolean;
      usage: { input: number; output: number; cached?: number };
      /** US dollars. Absent when the model's price is unknown. */
      cost?: number;
      ms: number;
      error?: string;
    }
  | { type: 'tool_started'; task: string; tool: string }
  | { type: 'tool_ended'; task: string; tool: string; summary: string; error?: string; cached?: boolean; ms: number }
  | { type: 'attempt_failed'; task: string; attempt: number; failure: string; error: string }
  | { type: 'verdict'; task: string; by: 'judge' | 'verifier'; passed: boolean; score?: number; findings: string[] }
  | { type: 'blackboard'; key: string; entry: BlackboardEntry }
  | ({ type: 'audit' } & AuditEntry)
  | { type: 'warning'; task?: string; message: string }
  | { type: 'approval_requested'; request: ApprovalRequest }
  | { type: 'approval_answered'; task: string; id: string; approved: boolean }
  /** `ref` is the record that holds the output. */
  | { type: 'run_ended'; status: Exclude<RunStatus, 'running'>; ref?: string; reason?: string };

/** `at` is milliseconds since 1970. */
export type RunEvent = EventBody & { at: number };

export interface BlackboardEntry {
  value: string;
  label: Label;
  version: number;
  authors: string[];
}

export interface FileRead {
  path: string;
  whole: boolean;
  /** Which of how many equal parts, when several tasks share a large file. */
  part?: [index: number, of: number];
}
