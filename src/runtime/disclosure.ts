import { flowsIn } from '../flow/keys.ts';
import { labelByParameters, labelledParameters } from '../flow/parameter-labels.ts';
import type { FlowDefinition } from '../flow/types.ts';
import type { JobRecord, RunEvent } from '../journal/events.ts';
import type { RunSpec } from '../journal/types.ts';
import { type Destination, gate } from '../trust/gate.ts';
import { join, type Label, labelFrom, PUBLIC } from '../trust/label.ts';

/** Covers all that a job read and said, where `record.label` may cover only a declassified output. */
export const wholeLabel = (record: JobRecord): Label => record.taint ?? record.label;

/** The label of text that comes from a flow's file: that of each labelled parameter whose value it holds. */
export function labelOfWritten(flow: FlowDefinition | undefined): (text: string) => Label {
  const labelled = flow ? flowsIn(flow).flatMap((each) => labelledParameters(each)) : [];
  return (text) => labelByParameters(text, labelled);
}

/**
 * Finds the label of each piece of text in a run's history, and puts it to the gate for one observer. The gate's own
 * reasons are not for that observer, since they name the tasks that carried the data.
 */
export class Disclosure {
  private readonly written: (text: string) => Label;
  private readonly latest = new Map<string, JobRecord>();
  private readonly aliases = new Map<string, string>();
  private taint = PUBLIC;
  private ceiling?: Label;

  constructor(
    private readonly spec: RunSpec,
    private readonly to: Destination,
    history: Iterable<RunEvent> = [],
  ) {
    this.written = labelOfWritten(spec.flow);
    for (const event of history) this.apply(event);
  }

  apply(event: RunEvent): void {
    if (event.type === 'job_ended') {
      this.latest.set(event.task, event.record);
      this.taint = join(this.taint, wholeLabel(event.record));
    } else if (event.type === 'tasks_added') {
      for (const { id, parent } of event.tasks) {
        const hidden = !this.allowsWritten(id) || (parent !== undefined && !this.allowsChild(id, parent));
        if (hidden && !this.aliases.has(id)) this.aliases.set(id, `(withheld ${this.aliases.size + 1})`);
      }
    }
  }

  allows(label: Label): boolean {
    return gate(label, this.to).verdict === 'allow';
  }

  /** For a name from the flow's file, such as the flow's own or a model's. */
  allowsWritten(text: string): boolean {
    return this.allows(this.written(text));
  }

  /**
   * For text that no record covers: a reason, a warning, a request, or what an unfinished job did. It may hold anything
   * that the run has read or is cleared to read.
   */
  get allowsUnlabelled(): boolean {
    // Quotes inside a JSON string are escaped, so this matches settings and labels, and never prose.
    this.ceiling ??= /"(?:clearance|label|confidentiality)":"secret"/.test(JSON.stringify(this.spec))
      ? labelFrom('the run', 'secret', 'untrusted')
      : labelFrom('the run', 'sensitive', 'untrusted');
    return this.allows(join(this.ceiling, this.taint));
  }

  /** A task's id, or a number in its place. */
  taskName(id: string): string {
    return this.aliases.get(id) ?? id;
  }

  /** A generated id is its planner's work. A sub-flow's ids are written, and a list's are numbered. */
  private allowsChild(id: string, parent: string): boolean {
    const maker = this.latest.get(parent);
    const derived = id.startsWith(parent) && (maker?.outcome.opens || /^\[\d+\]$/.test(id.slice(parent.length)));
    if (derived || !maker) return !this.aliases.has(parent);
    return this.allows(wholeLabel(maker));
  }
}
