import { Fragment, type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import { number } from '../model/format.ts';
import { useSize } from './use-size.ts';

const ROW = 34;
const SPARE_ROWS = 8;

interface VirtualListProps<Item> {
  name: string;
  items: readonly Item[];
  className?: string;
  row(item: Item): ReactNode;
  isChosen?(item: Item): boolean;
  onChoose(item: Item): void;
}

/** Draws only the rows in view. It is one tab stop: the arrow keys move in it, and Enter chooses. */
export function VirtualList<Item>({ name, items, className = '', row, isChosen, onChoose }: VirtualListProps<Item>) {
  const [ref, { height }] = useSize();
  const [top, setTop] = useState(0);
  const [place, setPlace] = useState(0);
  const id = useId();
  const active = Math.min(place, items.length - 1);
  const page = Math.ceil(height / ROW);
  // A filter may have made the list shorter than the place that it is scrolled to.
  const first = Math.max(0, Math.min(Math.floor(top / ROW), items.length - page) - SPARE_ROWS);

  const onKeyDown = (event: KeyboardEvent): void => {
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = steps[event.key];
    if (step !== undefined) {
      const next = Math.max(0, Math.min(items.length - 1, active + step));
      setPlace(next);
      ref.current?.scrollTo({ top: Math.max((next + 1) * ROW - height, Math.min(top, next * ROW)) });
    } else if ((event.key === 'Enter' || event.key === ' ') && active >= 0) onChoose(items[active] as Item);
    else return;
    event.preventDefault();
  };

  return (
    <div
      ref={ref}
      className="virtual"
      role="listbox"
      tabIndex={0}
      aria-label={name}
      aria-activedescendant={`${id}-${active}`}
      onKeyDown={onKeyDown}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: items.length * ROW, paddingTop: first * ROW }}>
        {items.slice(first, first + page + 2 * SPARE_ROWS).map((item, offset) => {
          const index = first + offset;
          return (
            // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus and the keys
            <div
              key={index}
              id={`${id}-${index}`}
              className={`row ${className}`}
              style={{ height: ROW }}
              role="option"
              aria-selected={isChosen?.(item) ?? false}
              aria-posinset={index + 1}
              aria-setsize={items.length}
              data-active={index === active}
              onClick={() => {
                setPlace(index);
                onChoose(item);
              }}
            >
              {row(item)}
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** Rows of any height that never change places, a batch at a time. */
export function Batches<Item>(props: { items: readonly Item[]; size?: number; children(item: Item): ReactNode }) {
  const { items, size = 100, children } = props;
  const [shown, setShown] = useState(size);
  return (
    <>
      {items.slice(0, shown).map((item, index) => (
        <Fragment key={index}>{children(item)}</Fragment>
      ))}
      {items.length > shown && (
        <button type="button" className="button more" onClick={() => setShown(shown + size)}>
          Show more ({number(items.length - shown)} left)
        </button>
      )}
    </>
  );
}
