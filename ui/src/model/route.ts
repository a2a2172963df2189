import { useSyncExternalStore } from 'react';

type Query = Record<string, string | undefined>;

/** The place is `#/SCREEN?QUERY`, so that any view can be linked to and reloaded. */
export function href(screen: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `#/${screen}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

export function openRun(id: string): void {
  location.hash = href('run', { id });
}

function subscribe(notify: () => void): () => void {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

export function useRoute(): { screen: string; query: Query; change(query: Query): void } {
  const [screen = '', search] = useSyncExternalStore(subscribe, () => location.hash)
    .replace(/^#\/?/, '')
    .split('?');
  const query = Object.fromEntries(new URLSearchParams(search));
  return { screen, query, change: (more) => location.replace(href(screen, { ...query, ...more })) };
}
