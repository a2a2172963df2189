import type { ReactNode } from 'react';
import type { Label } from '../../../src/trust/label.ts';
import type { Phase } from '../model/story.ts';
import { Icon, type IconName } from './icon.tsx';

export function StatusIcon({ status }: { status: Phase }) {
  return (
    <span className="status-icon" data-status={status} role="img" aria-label={status} title={status}>
      <Icon name={status} />
    </span>
  );
}

export function StatusPill({ status }: { status: Phase }) {
  return (
    <span className="pill" data-status={status}>
      <Icon name={status} />
      {status}
    </span>
  );
}

export function Level({ level }: { level: Label['confidentiality'] | Label['integrity'] }) {
  return (
    <span className="tag" data-level={level}>
      {(level === 'secret' || level === 'sensitive') && <Icon name="lock" />}
      {level}
    </span>
  );
}

export function LabelTags({ label }: { label: Pick<Label, 'confidentiality' | 'integrity'> }) {
  return (
    <span className="tags">
      <Level level={label.confidentiality} />
      <Level level={label.integrity} />
    </span>
  );
}

const KINDS = new Map<string | undefined, [IconName, string]>([
  ['dag', ['flows', 'DAG']],
  ['handoff', ['chat', 'Handoff']],
  ['iterative', ['loop', 'Iterative']],
  ['pipeline', ['request', 'Request']],
  ['workflow', ['flows', 'Workflow']],
  ['improve', ['tool', 'Improve']],
  [undefined, ['alert', 'Has errors']],
]);

export function Kind({ kind }: { kind: string | undefined }) {
  const [icon, name] = KINDS.get(kind) ?? ['flows', kind];
  return (
    <span className="kind">
      <Icon name={icon} />
      {name}
    </span>
  );
}

export function Notice({ tone = 'failed', children }: { tone?: Phase; children: ReactNode }) {
  if (!children) return null;
  return (
    <div className="notice" data-status={tone} role={tone === 'failed' ? 'alert' : 'status'}>
      <Icon name={tone === 'failed' ? 'alert' : tone} />
      <div>{children}</div>
    </div>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <span className="empty-mark">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}
