import { useState } from 'react';
import type { Parameter } from '../../../src/flow/types.ts';
import type { FlowForm } from '../../../src/server/shapes.ts';
import { post, useLoad } from '../model/api.ts';
import { href, openRun } from '../model/route.ts';
import { Kind, Level, Notice } from '../parts/badges.tsx';
import { FlowPicture } from '../parts/flow-picture.tsx';
import { Check, Field, Form, KeepTranscripts, SettingsFields, settingsFrom, type Values } from '../parts/form.tsx';
import { Tabs } from '../parts/tabs.tsx';
import { Plain } from '../parts/text.tsx';

const fieldOf = (parameter: string): string => `param:${parameter}`;

export function FlowScreen({ flow: ref }: { flow: string }) {
  const { value: flow, error } = useLoad<FlowForm>(`flow?${new URLSearchParams({ flow: ref })}`);
  const [tab, setTab] = useState<string>();
  if (!flow) {
    return (
      <div className="page">
        <Notice>{error?.message}</Notice>
      </div>
    );
  }
  const { graph } = flow;
  const chat = flow.kind === 'handoff';
  const start = async (values: Values): Promise<void> => {
    // A default that was left alone is not the person's choice, which matters for what a run may read.
    const params = flow.parameters.flatMap(([name, { type, default: usual }]) => {
      const value = type === 'boolean' ? values.has(fieldOf(name)) : values.get(fieldOf(name));
      return value === undefined || value === usual ? [] : [[name, value]];
    });
    const body = {
      ...settingsFrom(values),
      flow: ref,
      params: Object.fromEntries(params),
      input: values.get('input'),
      workspace: values.get('workspace'),
      allow: ['write', 'build'].filter((operation) => values.has(operation)),
      keepTranscripts: values.has('keep'),
    };
    openRun(await post('runs', body));
  };
  return (
    <div className="start">
      <title>{`${flow.name} · Weir`}</title>
      <section className="start-form">
        <header>
          <a className="crumb" href={href('flows')}>
            Flows
          </a>
          <h1>{flow.name}</h1>
          <Kind kind={flow.kind} />
          {flow.description && <p>{flow.description}</p>}
        </header>
        <Notice tone="waiting">{flow.warnings.join('\n\n')}</Notice>
        {flow.errors.length > 0 ? (
          <Notice>{flow.errors.join('\n\n')}</Notice>
        ) : (
          <Form action={chat ? 'Start chat' : 'Start run'} icon="play" onSubmit={start}>
            {flow.parameters.map(([name, parameter]) => (
              <ParameterField key={name} name={name} parameter={parameter} />
            ))}
            <Field
              name="input"
              label={chat ? 'Message' : 'Input'}
              rows={3}
              required={chat}
              placeholder={chat ? '' : 'Optional'}
              hint="Text for the flow to work on. It counts as untrusted."
            />
            <KeepTranscripts usually={flow.keepTranscripts} />
            <details className="options">
              <summary>Model, limits and permissions</summary>
              <SettingsFields />
              <Field
                name="workspace"
                label="Workspace"
                hint="The folder that agents may read. By default target_dir, else where “weir ui” was started."
              />
              <Check name="write" label="Allow writing" hint="Every agent may change files in the workspace." />
              <Check name="build" label="Allow building" hint="Every agent may run the project’s build and tests." />
            </details>
          </Form>
        )}
      </section>
      <section className="run-views" aria-label="Flow">
        <Tabs
          name="Views of the flow"
          chosen={tab}
          onChoose={setTab}
          tabs={[
            !!graph && { title: 'Graph', show: () => <FlowPicture graph={graph} /> },
            {
              title: 'Source',
              show: () => (
                <div className="scroll">
                  <Plain text={flow.text} />
                </div>
              ),
            },
          ]}
        />
      </section>
    </div>
  );
}

function ParameterField({ name, parameter }: { name: string; parameter: Parameter }) {
  const { type, description, default: usual, label = 'public' } = parameter;
  const common = { name: fieldOf(name), label: name, hint: description };
  if (type === 'boolean') return <Check {...common} defaultChecked={usual === true} />;
  const control =
    label === 'secret'
      ? { type: 'password' }
      : type === 'string'
        ? { rows: 1, placeholder: String(usual ?? '') }
        : { type: 'number', step: type === 'integer' ? 1 : 'any', placeholder: String(usual ?? '') };
  const badge = (
    <>
      {label !== 'public' && <Level level={label} />}
      {usual === undefined && <small>required</small>}
    </>
  );
  return <Field {...common} {...control} required={usual === undefined} badge={badge} />;
}
