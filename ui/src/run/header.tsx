import { type ReactNode, useState } from 'react';
import type { Label } from '../../../src/trust/label.ts';
import { download, post, runPath, useLoad } from '../model/api.ts';
import { date, duration, money, number, short, tokensOf } from '../model/format.ts';
import { href, openRun } from '../model/route.ts';
import type { Story } from '../model/story.ts';
import { Kind, LabelTags, Notice, StatusPill } from '../parts/badges.tsx';
import { Dialog, Form, SettingsFields, settingsFrom, type Values } from '../parts/form.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { CopyButton } from '../parts/text.tsx';
import { Provenance } from './provenance.tsx';

export function RunHeader({ story }: { story: Story }) {
  const { detail, view, state } = story;
  let ended = 0;
  for (const { endedAt } of view.tasks.values()) if (endedAt !== undefined) ended++;
  const { usage } = view;
  const figure = (name: string, value: ReactNode, title?: string) => (
    <div title={title}>
      <dt>{name}</dt>
      <dd>{value}</dd>
    </div>
  );
  const cost = usage.cost === null && view.knownCost > 0 ? `≥ ${money(view.knownCost)}` : money(usage.cost);
  return (
    <header className="run-head">
      <div className="run-title">
        <h1 title={detail.name}>{detail.name}</h1>
        <span role="status">
          <StatusPill status={state.status} />
        </span>
        {!story.frozen && <Actions story={story} />}
      </div>
      <div className="run-facts">
        <div className="run-origin">
          <Kind kind={detail.kind} />
          <span className="mono" title={`Started ${date(detail.createdAt)}`}>
            {detail.id}
            <CopyButton text={detail.id} what="the run’s id" />
          </span>
          {detail.rerunOf && !story.frozen && <a href={href('run', { id: detail.rerunOf.run })}>Earlier run</a>}
        </div>
        <dl className="figures">
          {figure('Tasks', `${number(ended)} / ${number(view.tasks.size)}`)}
          {figure('Time', duration(story.elapsed))}
          {figure('Calls', number(usage.model_calls))}
          {figure(
            'Tokens',
            short(tokensOf(usage)),
            `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`,
          )}
          {figure(
            'Cost',
            cost,
            usage.cost === null ? 'The config gives no price for a model that this run used.' : undefined,
          )}
          {figure('Label', <LabelTags label={view.taint} />)}
        </dl>
      </div>
      {story.running && <progress aria-label="Tasks ended" value={ended} max={view.tasks.size || 1} />}
    </header>
  );
}

function Actions({ story }: { story: Story }) {
  const { id } = story.detail;
  const { status, budget } = story.state;
  const [open, setOpen] = useState<string>();
  const close = (): void => setOpen(undefined);
  const over = status === 'completed' || status === 'cancelled';
  const resumable = !over && !story.running && !(status === 'waiting' && story.openRequests.length > 0);
  const button = (title: string, icon: IconName, look = '') => (
    <button type="button" className={`button ${look}`} onClick={() => setOpen(title)}>
      <Icon name={icon} />
      {title}
    </button>
  );
  return (
    <div className="buttons">
      {resumable && button('Resume', 'play', 'primary')}
      {!over && button('Cancel', 'stop')}
      {!story.running && button('Rerun', 'loop')}
      {button('Report', 'download')}
      {open === 'Resume' && (
        <Dialog title="Resume this run" onClose={close}>
          <Form
            action="Resume run"
            icon="play"
            onSubmit={(values) => post(runPath(id, 'resume'), settingsFrom(values)).then(close)}
          >
            <p>It goes on from where it stopped. No finished call is made again.</p>
            <SettingsFields budget={budget} />
          </Form>
        </Dialog>
      )}
      {open === 'Cancel' && (
        <Dialog title="Cancel this run?" onClose={close}>
          <Form action="Cancel run" icon="stop" onSubmit={() => post(runPath(id, 'cancel')).then(close)}>
            <p>A cancelled run cannot be resumed. Its finished results stay, and a rerun can reuse them.</p>
          </Form>
        </Dialog>
      )}
      {open === 'Rerun' && <RerunDialog story={story} onClose={close} />}
      {open === 'Report' && <ReportDialog id={id} onClose={close} />}
    </div>
  );
}

export function RerunDialog({ story, from, onClose }: { story: Story; from?: string; onClose(): void }) {
  const rerun = async (values: Values) =>
    openRun(await post(runPath(story.detail.id, 'rerun'), { ...settingsFrom(values), from }));
  return (
    <Dialog title={from === undefined ? 'Rerun' : `Rerun from ${from}`} onClose={onClose}>
      <Form action="Start rerun" icon="loop" onSubmit={rerun}>
        <p>
          A new run starts from the flow as its file is now. {from !== undefined && 'This task runs again. '}
          Each {from !== undefined && 'other '}result that still holds is reused.
        </p>
        <SettingsFields budget={story.state.budget} />
      </Form>
    </Dialog>
  );
}

function ReportDialog({ id, onClose }: { id: string; onClose(): void }) {
  const { value, error } = useLoad<{ html: string; label: Label }>(runPath(id, 'report'));
  const save = async (): Promise<void> => {
    download(`${id}.html`, value?.html ?? '');
    onClose();
  };
  return (
    <Dialog title="Download a report" onClose={onClose}>
      <Form action="Download" icon="download" disabled={!value} onSubmit={save}>
        <p>
          One HTML file with the graph, the timeline and every output, but no transcripts. Its contents carry this
          label:
        </p>
        {value && <Provenance label={value.label} />}
        <Notice>{error?.message}</Notice>
      </Form>
    </Dialog>
  );
}
