import { RunView } from '../journal/view.ts';
import { cached, type Workbench } from './workbench.ts';

/** The run as it stands, for the tools that look at it. Each event is applied once. */
export async function viewOf(bench: Workbench): Promise<RunView> {
  const events = await bench.log.events();
  const state = cached(bench, viewOf, () => ({ view: new RunView(), applied: 0 }));
  for (const event of events.slice(state.applied)) state.view.apply(event);
  state.applied = Math.max(state.applied, events.length);
  return state.view;
}
