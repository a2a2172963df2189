import type { Citation, Sitrep } from '../../../src/pipeline/sitrep/types.ts';
import type { Deliverable } from '../../../src/server/shapes.ts';
import { download } from '../model/api.ts';
import { plural } from '../model/format.ts';
import { Empty, Notice } from '../parts/badges.tsx';
import { FlowPicture } from '../parts/flow-picture.tsx';
import { Icon } from '../parts/icon.tsx';
import { Batches } from '../parts/lists.tsx';
import { Plain } from '../parts/text.tsx';
import { Section } from './overview.tsx';

export function DeliverableView({ deliverable }: { deliverable: Deliverable }) {
  const { envelope, graph } = deliverable;
  const { deliverable: made, navigator } = envelope.metadata;
  if (graph) return <FlowPicture graph={graph} />;
  if (made === 'sitrep') return <SitrepView sitrep={envelope.deliverable_artifact as unknown as Sitrep} />;
  if (made === 'none') return <Empty icon="alert" title="Nothing was made" />;
  if (made === 'recommendation') {
    return (
      <Empty icon="request" title={`Use ${navigator?.tool}`}>
        <p>{navigator?.reasoning}</p>
        <p>To have a workflow made all the same, send the request again with “Skip the navigator”.</p>
      </Empty>
    );
  }
  return <DeliverableFile deliverable={deliverable} />;
}

export function DeliverableFile({ deliverable: { files } }: { deliverable: Deliverable }) {
  return (
    <div className="scroll">
      <Plain text={files[0]?.text ?? ''} />
    </div>
  );
}

function SitrepView({ sitrep: { title, period, summary, events, assessment, actions } }: { sitrep: Sitrep }) {
  const place = ({ source, line }: Citation): string => `${source}:${line}`;
  return (
    <div className="scroll">
      <article className="sitrep">
        <h2>{title}</h2>
        {period && <p className="quiet">{[...new Set([period.from, period.to])].map(readableTime).join(' to ')}</p>}
        <p className="lead">{summary}</p>
        {events.length > 0 && (
          <Section title={plural(events.length, 'event')}>
            <ol className="events">
              <Batches items={events}>
                {(event) => (
                  <li>
                    <time>{event.time ? readableTime(event.time) : 'Undated'}</time>
                    {event.description !== event.quote && <p>{event.description}</p>}
                    <blockquote>
                      “{event.quote}” <cite>{[event, ...event.also].map(place).join(', ')}</cite>
                    </blockquote>
                  </li>
                )}
              </Batches>
            </ol>
          </Section>
        )}
        {assessment && (
          <Section title="Assessment">
            <p>{assessment}</p>
          </Section>
        )}
        <Listed title="Recommended actions" lines={actions} />
      </article>
    </div>
  );
}

export function Scorecard({ deliverable: { envelope, files } }: { deliverable: Deliverable }) {
  const { metadata, quality_scores, estimated_human_edit_minutes } = envelope;
  const tone = metadata.verdict === 'PASS' ? 'completed' : 'failed';
  return (
    <>
      <header className="side-head">
        <h2>Verdict</h2>
        <span className="pill" data-status={tone}>
          <Icon name={tone} />
          {metadata.verdict}
        </span>
      </header>
      <div className="scroll">
        <p>{envelope.objective}</p>
        <div className="buttons">
          {files.map(({ name, title, text }, place) => (
            <button
              key={name}
              type="button"
              className={place === 0 ? 'button primary' : 'button'}
              title={`Download ${name}`}
              onClick={() => download(name, text)}
            >
              <Icon name="download" />
              {title}
            </button>
          ))}
        </div>
        <Notice>{metadata.validation_errors.join('\n')}</Notice>
        {metadata.iterations > 0 && (
          <Section title="Scores">
            <dl className="scores">
              {Object.entries(quality_scores).map(([name, score]) => (
                <div key={name}>
                  <dt className="sentence">{name.replace('_', ' ')}</dt>
                  <dd>
                    {[1, 2, 3, 4, 5].map((mark) => (
                      <i key={mark} data-status={mark > score ? 'pending' : score > 3 ? 'completed' : 'waiting'} />
                    ))}
                    {score} / 5
                  </dd>
                </div>
              ))}
            </dl>
            <p className="quiet">
              {plural(metadata.iterations, 'version')} evaluated. About {plural(estimated_human_edit_minutes, 'minute')}{' '}
              of editing.
            </p>
          </Section>
        )}
        <Listed title="Gaps" lines={envelope.known_gaps} />
        <Listed title="Assumptions" lines={envelope.assumptions} />
        <Listed title="Constraints" lines={envelope.constraints} />
        <Listed title="Next steps" lines={envelope.recommended_next_actions} />
      </div>
    </>
  );
}

function Listed({ title, lines }: { title: string; lines: string[] }) {
  if (lines.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="bullets">
        <Batches items={lines}>{(line) => <li>{line}</li>}</Batches>
      </ul>
    </Section>
  );
}

const readableTime = (time: string): string => time.replace('T', ' ').replace(/^--/, '');
