/** What the HTTP API sends. The web page imports these types. */
import type { TranscriptEntry } from '../agent/transcript.ts';
import type { Graph } from '../flow/graph.ts';
import type { Parameter } from '../flow/types.ts';
import type { RunEvent, RunStatus } from '../journal/events.ts';
import type { Budget, RunSpec, RunSummary } from '../journal/types.ts';
import type { Envelope } from '../pipeline/envelope.ts';
import type { Label } from '../trust/label.ts';

/** An entry of the list of runs, as `weir runs list --json` prints it too. Times are ISO 8601. */
export interface ListedRun extends Pick<RunSummary, 'name' | 'kind' | 'status'> {
  run_id: string;
  created_at: string;
  updated_at: string;
}

/** What a flow file says about one task or node. */
export interface Brief {
  id: string;
  /** Its specialist, or the sub-flow that it runs. */
  role?: string;
  mandate?: string;
}

/** The parts of a run that its events do not tell. It holds no key. */
export interface RunDetail extends Pick<RunSpec, 'name' | 'kind' | 'input' | 'history' | 'rerunOf'> {
  id: string;
  createdAt: number;
  description?: string;
  params: [name: string, value: string][];
  briefs: Brief[];
  /** The handoffs and back-edges that may fire. */
  routes: { from: string; to: string }[];
}

/** What can change about a run without an event, as when its owner dies. */
export interface RunState {
  status: RunStatus;
  hasTranscripts: boolean;
  budget: Budget;
  /** Ids of the requests that a person has answered. */
  answered: string[];
}

/** One server-sent event. Its id is the cursor to reconnect with. */
export interface Update {
  events: RunEvent[];
  state: RunState;
}

export interface OfferedFlow {
  /** A shipped name, or a path from the server's folder. */
  ref: string;
  shipped: boolean;
  name: string;
  description: string;
  /** Absent when the file has errors. */
  kind?: string;
}

export interface FlowForm extends OfferedFlow {
  parameters: [name: string, parameter: Parameter][];
  graph?: Graph;
  /** The file, so that a person can read it before they trust it. */
  text: string;
  errors: string[];
  warnings: string[];
  keepTranscripts: boolean;
}

export interface FlowList {
  folder: string;
  flows: OfferedFlow[];
}

/** What a request's run made. */
export interface Deliverable {
  envelope: Envelope;
  graph?: Graph;
  files: { name: string; title: string; text: string }[];
}

export type Transcript = TranscriptEntry[];

/** All that a shared report holds. */
export interface Report extends Update {
  detail: RunDetail;
  label: Label;
  deliverable?: Deliverable;
}
