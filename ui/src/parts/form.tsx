import {
  type ComponentProps,
  type FormEvent,
  type KeyboardEvent,
  type ReactNode,
  useId,
  useLayoutEffect,
  useRef,
} from 'react';
import type { Budget } from '../../../src/journal/types.ts';
import { useAction } from '../model/api.ts';
import { Notice } from './badges.tsx';
import { Icon, type IconName } from './icon.tsx';

/** A form's values by name. One left blank is absent. */
export type Values = Map<string, string>;

interface FormProps {
  action: string;
  icon: IconName;
  className?: string;
  disabled?: boolean;
  /** More buttons, beside the main one. */
  beside?: ReactNode;
  onSubmit(values: Values): Promise<unknown>;
  children: ReactNode;
}

/** What was typed stays when the server refuses it. Ctrl+Enter sends it from any field. */
export function Form({ action, icon, className = 'form', disabled, beside, onSubmit, children }: FormProps) {
  const { act, busy, error } = useAction();
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (busy || disabled) return;
    const filled = [...new FormData(event.currentTarget)].filter(([, value]) => String(value).trim() !== '');
    act(() => onSubmit(new Map(filled.map(([name, value]) => [name, String(value)]))));
  };
  const onKeyDown = (event: KeyboardEvent<HTMLFormElement>): void => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return (
    <form className={className} onSubmit={submit} onKeyDown={onKeyDown}>
      {children}
      <Notice>{error}</Notice>
      <div className="buttons">
        <button type="submit" className="button primary" disabled={busy || disabled}>
          <Icon name={busy ? 'running' : icon} />
          {action}
        </button>
        {beside}
      </div>
    </form>
  );
}

type FieldProps = { label: string; hint?: string; badge?: ReactNode; rows?: number } & ComponentProps<'input'> &
  ComponentProps<'textarea'>;

export function Field({ label, hint, badge, ...control }: FieldProps) {
  const id = useId();
  const Control = control.rows ? 'textarea' : 'input';
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor={id}>{label}</label>
        {badge}
      </div>
      <Control id={id} autoComplete="off" aria-describedby={hint && `${id}-hint`} {...control} />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Check({ label, hint, ...control }: { label: string; hint?: string } & ComponentProps<'input'>) {
  return (
    <label className="check">
      <input type="checkbox" {...control} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}

export function KeepTranscripts({ usually }: { usually?: boolean }) {
  return (
    <Check
      name="keep"
      label="Keep transcripts"
      hint="Prompts and tool results stay after the run completes."
      defaultChecked={usually}
    />
  );
}

/** The model and the limits. `settingsFrom` reads them. */
export function SettingsFields({ budget = {} }: { budget?: Budget }) {
  // A limit that is left blank stays as it was, whether it came from the run or from a default.
  const limit = (name: keyof Budget) => ({
    name,
    type: 'number',
    min: 0,
    step: 'any',
    defaultValue: budget[name],
    placeholder: String(budget[name] ?? 'Optional'),
  });
  return (
    <>
      <Field
        name="model"
        label="Model"
        placeholder="provider/model"
        hint="Takes the place of every model that the flow names."
      />
      <div className="field-row">
        <Field label="Token limit" {...limit('tokens')} />
        <Field label="Cost limit, $" {...limit('cost')} />
        <Field label="Time limit, s" {...limit('seconds')} />
      </div>
    </>
  );
}

export function settingsFrom(values: Values): { model?: string; budget: Budget } {
  const limit = (name: string) => (values.has(name) ? Number(values.get(name)) : undefined);
  return {
    model: values.get('model'),
    budget: { tokens: limit('tokens'), cost: limit('cost'), seconds: limit('seconds') },
  };
}

export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ReactNode }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // Closing gives the focus back to the button that opened it.
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <button
        type="button"
        className="icon-button dialog-close"
        aria-label="Close"
        onClick={() => ref.current?.close()}
      >
        <Icon name="close" />
      </button>
    </dialog>
  );
}
