import { useState } from 'react';
import type { Mode } from '../../../src/pipeline/envelope.ts';
import { post } from '../model/api.ts';
import { openRun } from '../model/route.ts';
import { Check, Field, Form, KeepTranscripts, SettingsFields, settingsFrom, type Values } from '../parts/form.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';

const MODES: Record<Mode, { icon: IconName; title: string; about: string; example: string }> = {
  synthesize: {
    icon: 'board',
    title: 'SITREP',
    about: 'A situation report, with a quotation behind each event.',
    example: 'Summarise last night’s outage for the morning briefing.',
  },
  generate: {
    icon: 'request',
    title: 'Workflow',
    about: 'An Agent Builder workflow, checked and scored.',
    example: 'Sort incoming tickets by urgency and draft a reply to each.',
  },
  flow: {
    icon: 'flows',
    title: 'Flow',
    about: 'A Weir flow file that you can run and edit.',
    example: 'Review a codebase for security and speed, then merge the findings.',
  },
};

export function RequestScreen() {
  const [mode, setMode] = useState<Mode>('synthesize');
  const start = async (values: Values): Promise<void> => {
    const files = (values.get('files') ?? '').split('\n').filter((line) => line.trim() !== '');
    const choices = {
      mode,
      files,
      skipNavigator: values.has('skip'),
      keepTranscripts: values.has('keep') || undefined,
    };
    openRun(await post('requests', { ...settingsFrom(values), ...choices, request: values.get('request') ?? '' }));
  };
  return (
    <div className="page narrow">
      <title>New request · Weir</title>
      <header className="page-head">
        <div>
          <h1>What do you need?</h1>
          <p>Say it in plain words. Weir drafts it, checks it, scores it, and revises it if it falls short.</p>
        </div>
      </header>
      <Form action="Make it" icon="request" onSubmit={start}>
        <div className="modes" role="radiogroup" aria-label="What to make">
          {Object.entries(MODES).map(([value, { icon, title, about }]) => (
            <label key={value} className="card mode">
              <input type="radio" name="mode" checked={value === mode} onChange={() => setMode(value as Mode)} />
              <strong>
                <Icon name={icon} />
                {title}
              </strong>
              <small>{about}</small>
            </label>
          ))}
        </div>
        <Field name="request" label="Request" rows={5} required placeholder={MODES[mode].example} />
        <Field
          name="files"
          label="Files and folders to read"
          rows={2}
          placeholder="Optional"
          hint="One path a line, from the folder where “weir ui” was started."
        />
        <details className="options">
          <summary>Model, limits and stages</summary>
          <SettingsFields />
          <Check
            name="skip"
            label="Skip the navigator"
            hint="Do not ask whether another tool suits the request better."
          />
          <KeepTranscripts />
        </details>
      </Form>
    </div>
  );
}
