import type { Usage } from '../journal/view.ts';

/** With commas between thousands. `Intl` would add tens of milliseconds to every start. */
export const grouped = (number: number): string => String(number).replace(/\B(?=(\d{3})+$)/g, ',');

export const counted = (number: number, noun: string): string => `${grouped(number)} ${noun}${number === 1 ? '' : 's'}`;

export function showTime(ms: number): string {
  if (ms < 59_950) return `${(Math.max(0, ms) / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const pair = (whole: number, large: string, small: string) =>
    `${Math.floor(whole / 60)}${large}${String(whole % 60).padStart(2, '0')}${small}`;
  return seconds < 3600 ? pair(seconds, 'm', 's') : pair(Math.floor(seconds / 60), 'h', 'm');
}

export function showCost(dollars: number | null): string {
  if (dollars === null) return 'unknown';
  if (dollars > 0 && dollars < 0.0001) return '<$0.0001';
  return `$${dollars.toFixed(dollars > 0 && dollars < 1 ? 4 : 2)}`;
}

export const showTokens = (usage: Usage): string => counted(usage.input_tokens + usage.output_tokens, 'token');

/** Calls and tokens, and the cost if it is known. */
export function showUsage(usage: Usage): string[] {
  const cached = usage.cached_tokens > 0 ? ` (${grouped(usage.cached_tokens)} cached)` : '';
  const cost = usage.cost ? [showCost(usage.cost)] : [];
  return [counted(usage.model_calls, 'model call'), showTokens(usage) + cached, ...cost];
}

/** Local time, to the second. */
export function showDate(at: number): string {
  const local = new Date(at - new Date(at).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace('T', ' ');
}
