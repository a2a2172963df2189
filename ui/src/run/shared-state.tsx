import { useState } from 'react';
import type { AuditEntry } from '../../../src/journal/events.ts';
import { number, time } from '../model/format.ts';
import type { Phase } from '../model/story.ts';
import { Empty, LabelTags } from '../parts/badges.tsx';
import { Check } from '../parts/form.tsx';
import { Batches } from '../parts/lists.tsx';
import { Plain } from '../parts/text.tsx';
import type { ViewProps } from './panels.tsx';
import { Provenance } from './provenance.tsx';

export const DECISION_TONES: Record<AuditEntry['decision'], Phase> = {
  allowed: 'completed',
  approved: 'completed',
  declassified: 'waiting',
  denied: 'failed',
  refused: 'failed',
};

export function Blackboard({ story, choose }: ViewProps) {
  const entries = [...story.view.blackboard];
  if (entries.length === 0) {
    return (
      <Empty icon="board" title="The blackboard is empty">
        <p>
          What agents share through <code>bb_publish</code> appears here, with its label.
        </p>
      </Empty>
    );
  }
  return (
    <div className="scroll">
      <Batches items={entries}>
        {([key, { value, label, version, authors }]) => (
          <article className="card entry">
            <header>
              <h3 className="mono">{key}</h3>
              <span className="quiet clip">
                version {version}, by {authors.join(', ')}
              </span>
              <LabelTags label={label} />
            </header>
            <Plain text={value} />
            <details>
              <summary>Sources</summary>
              <Provenance label={label} choose={choose} />
            </details>
          </article>
        )}
      </Batches>
    </div>
  );
}

export function AuditLog({ story, choose }: ViewProps) {
  const [stoppedOnly, setStoppedOnly] = useState(false);
  const { audit } = story.view;
  if (audit.length === 0) {
    return (
      <Empty icon="shield" title="Nothing has been audited">
        <p>Messages, handoffs, approvals and every refusal are listed here.</p>
      </Empty>
    );
  }
  const stopped = audit.filter(({ decision }) => DECISION_TONES[decision] === 'failed');
  return (
    <>
      <div className="toolbar">
        <Check
          label={`Only refused and denied (${number(stopped.length)})`}
          checked={stoppedOnly}
          onChange={({ target }) => setStoppedOnly(target.checked)}
        />
      </div>
      <div className="scroll flush">
        <Batches key={String(stoppedOnly)} items={stoppedOnly ? stopped : audit}>
          {({ at, task, action, decision, target, reason, label }) => (
            <details className="audit" open={decision === 'refused'}>
              <summary>
                <span className="pill" data-status={DECISION_TONES[decision]}>
                  {decision}
                </span>
                <span className="clip">
                  <strong>{task}</strong> <code>{action}</code> {target && `→ ${target}`}
                </span>
                <time className="quiet">{time(at)}</time>
              </summary>
              {reason && <p className="sentence">{reason}</p>}
              {(label.sources.length > 0 || !reason) && <Provenance label={label} choose={choose} />}
            </details>
          )}
        </Batches>
      </div>
    </>
  );
}
