import type { ReactNode } from 'react';
import { plural } from '../model/format.ts';
import type { Story } from '../model/story.ts';
import { Notice } from '../parts/badges.tsx';
import { Batches } from '../parts/lists.tsx';
import { CopyButton, Output, Plain } from '../parts/text.tsx';
import type { ViewProps } from './panels.tsx';
import { Provenance } from './provenance.tsx';

export function Section({ title, tool, children }: { title: string; tool?: ReactNode; children: ReactNode }) {
  return (
    <section className="section">
      <header>
        <h3>{title}</h3>
        {tool}
      </header>
      {children}
    </section>
  );
}

/** Why a run is neither running nor complete. */
export function Stoppage({ story, choose }: ViewProps) {
  const { state, view } = story;
  if (state.status === 'running' || state.status === 'completed') return null;
  const failed = state.status === 'failed' ? [...view.tasks.values()].filter(({ status }) => status === 'failed') : [];
  const reason = view.status === 'running' ? 'The process that ran it ended before the run did.' : view.reason;
  return (
    <Notice tone={state.status}>
      <p className="sentence">{reason}</p>
      <Batches items={failed} size={3}>
        {({ id, record, reason }) => (
          <p>
            <button type="button" className="link" onClick={() => choose(id)}>
              {id}
            </button>
            : {record?.error ?? reason}
          </p>
        )}
      </Batches>
    </Notice>
  );
}

export function Warnings({ story: { view } }: { story: Story }) {
  const refusals = view.audit.filter(({ decision }) => decision === 'refused');
  const notes = [...refusals.map(({ task, reason }) => ({ task, message: `Refused: ${reason}` })), ...view.warnings];
  if (notes.length === 0) return null;
  return (
    <Section title={plural(notes.length, 'warning')}>
      <Batches items={notes} size={5}>
        {({ task, message }) => (
          <Notice tone="waiting">
            {task && <strong>{task}: </strong>}
            {message}
          </Notice>
        )}
      </Batches>
    </Section>
  );
}

export function Overview(props: ViewProps) {
  const { story, choose } = props;
  const { detail, output, view } = story;
  return (
    <>
      <header className="side-head">
        <h2>Overview</h2>
      </header>
      <div className="scroll">
        <Stoppage {...props} />
        {output?.output !== undefined ? (
          <Section title="Output" tool={<CopyButton text={output.output} what="the output" />}>
            <Output text={output.output} data={output.data} />
          </Section>
        ) : (
          story.running && (
            <p className="placeholder">The output will appear here. Choose a task to see what it is doing.</p>
          )
        )}
        <Warnings story={story} />
        {detail.description && (
          <Section title="Flow">
            <p>{detail.description}</p>
          </Section>
        )}
        {detail.input && (
          <Section title="Input">
            <Plain text={detail.input.text} />
          </Section>
        )}
        {detail.params.length > 0 && (
          <Section title="Parameters">
            <dl className="pairs">
              {detail.params.map(([name, value]) => (
                <div key={name}>
                  <dt>{name}</dt>
                  <dd>{value}</dd>
                </div>
              ))}
            </dl>
          </Section>
        )}
        <Section title="Label">
          <Provenance label={view.taint} choose={choose} />
        </Section>
      </div>
    </>
  );
}
