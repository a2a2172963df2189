import { useState } from 'react';
import type { TaskView } from '../../../src/journal/view.ts';
import { duration, json, money, number, plural, tokensOf } from '../model/format.ts';
import { Empty, Notice, StatusPill } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';
import { Batches } from '../parts/lists.tsx';
import { Tabs } from '../parts/tabs.tsx';
import { CopyButton, Output, Plain } from '../parts/text.tsx';
import { Activity } from './activity.tsx';
import { RerunDialog } from './header.tsx';
import { Section } from './overview.tsx';
import type { ViewProps } from './panels.tsx';
import { Provenance } from './provenance.tsx';
import { TranscriptView } from './transcript.tsx';

type TaskProps = ViewProps & { task: TaskView };

export function TaskPanel(props: TaskProps & { onBack?(): void }) {
  const { story, task, choose, onBack } = props;
  const { id, usage, record } = task;
  const [tab, setTab] = useState<string>();
  const [rerunning, setRerunning] = useState(false);
  const time = story.timeOf(id);
  const facts = [
    story.briefOf(id).role,
    time !== undefined && duration(time),
    usage.model_calls > 0 && `${number(tokensOf(usage))} tokens`,
    !!usage.cost && money(usage.cost),
    (record?.attempts ?? 0) > 1 && plural(record?.attempts ?? 0, 'attempt'),
    record?.score !== undefined && `score ${record.score}`,
  ];
  return (
    <>
      <header className="side-head">
        {onBack && (
          <button type="button" className="icon-button" aria-label="Back to the group" onClick={onBack}>
            <Icon name="back" />
          </button>
        )}
        <h2 title={id}>{id}</h2>
        <StatusPill status={story.phaseOf(task)} />
        <span className="buttons">
          {!story.frozen && !story.running && story.detail.kind === 'dag' && (
            <button
              type="button"
              className="icon-button"
              title="Rerun from here"
              aria-label="Rerun from here"
              onClick={() => setRerunning(true)}
            >
              <Icon name="loop" />
            </button>
          )}
          <button
            type="button"
            className="icon-button"
            title="Close"
            aria-label="Close"
            onClick={() => choose(undefined)}
          >
            <Icon name="close" />
          </button>
        </span>
      </header>
      <p className="side-facts">{facts.filter(Boolean).join(' · ')}</p>
      <Tabs
        name="Views of the task"
        chosen={tab}
        onChoose={setTab}
        tabs={[
          { title: 'Output', show: () => <TaskOutput key={id} {...props} /> },
          { title: 'Activity', show: () => <Activity key={id} {...props} id={id} /> },
          { title: 'Transcript', show: () => <TranscriptView key={id} story={story} id={id} /> },
          { title: 'Label', show: () => <TaskLabel {...props} /> },
        ]}
      />
      {rerunning && <RerunDialog story={story} from={id} onClose={() => setRerunning(false)} />}
    </>
  );
}

function TaskOutput({ story, task, choose }: TaskProps) {
  const { id, record, reason, dependsOn } = task;
  const { mandate } = story.briefOf(id);
  const phase = story.phaseOf(task);
  return (
    <div className="scroll">
      <Notice tone={phase}>{record?.error ?? reason}</Notice>
      {record?.loopExhausted && (
        <Notice tone="waiting">Its loop reached its limit while the condition still held.</Notice>
      )}
      {record?.rerun && (
        <Notice tone="skipped">
          {record.rerun.reused ? 'Reused' : 'Run again'}: {record.rerun.reason}
        </Notice>
      )}
      {record?.output !== undefined ? (
        <Section title="Output" tool={<CopyButton text={record.output} what="the output" />}>
          <Output text={record.output} data={record.data} />
        </Section>
      ) : record?.data !== undefined ? (
        <Section title="Data">
          <Plain text={json(record.data)} />
        </Section>
      ) : (
        task.endedAt === undefined && <p className="placeholder">No output yet.</p>
      )}
      {mandate && (
        <Section title="Mandate">
          <p className="mandate">{mandate.trim()}</p>
        </Section>
      )}
      {dependsOn.length > 0 && (
        <Section title="Waits for">
          <div className="chips">
            <Batches items={dependsOn} size={20}>
              {(need) => (
                <button type="button" className="chip" onClick={() => choose(need)}>
                  {need}
                </button>
              )}
            </Batches>
          </div>
        </Section>
      )}
      {!!record?.files?.length && (
        <Section title="Files read">
          <div className="chips">
            <Batches items={record.files} size={20}>
              {({ path, whole }) => <code>{whole ? path : `${path} (in part)`}</code>}
            </Batches>
          </div>
        </Section>
      )}
    </div>
  );
}

function TaskLabel({ task: { record }, choose }: TaskProps) {
  if (!record) return <Empty icon="lock" title="A task is labelled when its work ends" />;
  return (
    <div className="scroll">
      <Section title={record.taint ? 'Its output, declassified' : 'All that it read and made'}>
        <Provenance label={record.label} choose={choose} />
      </Section>
      {record.taint && (
        <Section title="What it read">
          <Provenance label={record.taint} choose={choose} />
        </Section>
      )}
    </div>
  );
}
