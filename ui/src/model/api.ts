import { useCallback, useEffect, useState } from 'react';
import { messageOf } from '../../../src/base/errors.ts';

const TOKEN = 'weir-token';

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Moves the token out of the address bar. Other tabs share it, so one new link serves them all after a restart. */
export function takeToken(): void {
  const token = new URLSearchParams(location.search).get('token');
  if (token === null) return;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, '', location.pathname + location.hash);
}

export const runPath = (id: string, part: string): string => `runs/${encodeURIComponent(id)}/${part}`;

export async function call(path: string, init: RequestInit = {}): Promise<Response> {
  const authorization = `Bearer ${encodeURIComponent(localStorage.getItem(TOKEN) ?? '')}`;
  const response = await fetch(`/api/${path}`, { ...init, headers: { authorization } }).catch((cause: unknown) => {
    throw new Error('Weir does not answer. Is "weir ui" still running?', { cause });
  });
  if (!response.ok) throw new Refusal(response.status, ((await response.json()) as { error: string }).error);
  return response;
}

export async function get<Value>(path: string, signal?: AbortSignal): Promise<Value> {
  return (await call(path, { signal })).json() as Promise<Value>;
}

/** Gives the id of the run that the action started or steered. */
export async function post(path: string, body: object = {}): Promise<string> {
  const response = await call(path, { method: 'POST', body: JSON.stringify(body) });
  return ((await response.json()) as { id: string }).id;
}

const RETRY_MS = 1500;

/** Loads `path`, again when `version` changes, every `everyMs`, and until a failure clears. */
export function useLoad<Value>(
  path: string | undefined,
  { everyMs, version }: { everyMs?: number; version?: unknown } = {},
): { value?: Value; error?: Error } {
  const [loaded, setLoaded] = useState<{ path?: string; value?: Value; error?: Error }>({});
  useEffect(() => {
    if (path === undefined) return;
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      const outcome = await get<Value>(path, signal).then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setLoaded((last) => ({ ...(last.path === path && last), path, ...outcome }));
      const wait = everyMs ?? (outcome.error && RETRY_MS);
      if (wait) timer = window.setTimeout(load, wait);
    };
    load();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [path, everyMs, version]);
  return loaded.path === path ? loaded : {};
}

/** Runs what a button does, and keeps its error to show. */
export function useAction(): { act(work: () => Promise<unknown>): void; busy: boolean; error?: string } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const act = useCallback((work: () => Promise<unknown>) => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error: messageOf(error) }),
    );
  }, []);
  return { act, ...state };
}

export function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
