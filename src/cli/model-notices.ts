import { excerpt } from '../base/text.ts';
import type { ModelsOptions } from '../models/registry.ts';
import { grouped, showTime } from './figures.ts';
import { paint } from './styled-text.ts';
import type { Terminal } from './terminal.ts';

/** A server in trouble turns away many calls at once, and one line says it for all. */
const RETRY_QUIET_MS = 2000;

/** Tells the person about downloads and retries, so that a long wait has a visible cause. */
export function modelNotices(terminal: Terminal): Pick<ModelsOptions, 'onDownload' | 'onRetry'> {
  const tenths = new Map<string, number>();
  const retried = new Map<string, number>();
  return {
    onDownload({ model, downloaded, total }) {
      const share = total > 0 ? Math.min(1, downloaded / total) : 0;
      const figures = `${Math.floor(share * 100)}% of ${grouped(Math.round(total / 1e6))} MB`;
      const tenth = Math.floor(share * 10);
      if (terminal.foot) {
        const bar = [paint('cyan', '━'.repeat(Math.floor(share * 20))), '·'.repeat(20 - Math.floor(share * 20))];
        terminal.foot.status(share < 1 ? ['Downloading ', bar, ` ${figures}  ${model}`] : undefined);
      } else if (tenths.get(model) !== tenth) terminal.note(`Downloading ${model}: ${figures}`);
      tenths.set(model, tenth);
    },
    onRetry({ model, waitMs, reason }) {
      if (Date.now() - (retried.get(model) ?? 0) < RETRY_QUIET_MS) return;
      retried.set(model, Date.now());
      terminal.note([
        paint('yellow', 'retry: '),
        `${model} is asked again in ${showTime(waitMs)}. ${excerpt(reason, 200)}`,
      ]);
    },
  };
}
