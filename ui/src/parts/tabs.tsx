import { type KeyboardEvent, type ReactNode, useId } from 'react';
import { number } from '../model/format.ts';
import { Notice } from './badges.tsx';
import { Fallback } from './text.tsx';

export interface Tab {
  title: string;
  count?: number;
  show(): ReactNode;
}

/** An unknown `chosen` means the first tab. */
export function Tabs(props: { name: string; tabs: (Tab | false)[]; chosen?: string; onChoose(title: string): void }) {
  const id = useId();
  const tabs = props.tabs.filter((tab) => tab !== false);
  const current = tabs.find(({ title }) => title === props.chosen) ?? (tabs[0] as Tab);
  const place = tabs.indexOf(current);
  const onKeyDown = (event: KeyboardEvent): void => {
    const to = { ArrowRight: (place + 1) % tabs.length, ArrowLeft: place - 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const next = tabs.at(to) as Tab;
    props.onChoose(next.title);
    document.getElementById(id + next.title)?.focus();
  };
  return (
    <>
      <div className="tabs" role="tablist" aria-label={props.name} onKeyDown={onKeyDown}>
        {tabs.map(({ title, count }) => (
          <button
            key={title}
            id={id + title}
            type="button"
            role="tab"
            aria-selected={title === current.title}
            tabIndex={title === current.title ? 0 : -1}
            onClick={() => props.onChoose(title)}
          >
            {title}
            {!!count && <span className="count">{number(count)}</span>}
          </button>
        ))}
      </div>
      <div className="tab-panel" role="tabpanel" aria-labelledby={id + current.title}>
        <Fallback key={current.title} instead={<Notice>This view could not be drawn.</Notice>}>
          {current.show()}
        </Fallback>
      </div>
    </>
  );
}
