import { excerpt } from '../base/text.ts';
import type { TaskStatus } from '../engine/machine.ts';
import type { RunEvent } from '../journal/events.ts';
import type { RunView, TaskView } from '../journal/view.ts';
import { clipped, padded, widthOf } from './columns.ts';
import { LOOKS, remarkOn, signOf } from './event-lines.ts';
import { grouped, showCost, showTime, showTokens } from './figures.ts';
import { dim, joined, paint, type Text } from './styled-text.ts';

type State = TaskStatus | 'queued';

/** When not every task fits, those in the first states get the rows. */
const STATES: State[] = ['waiting', 'running', 'failed', 'queued', 'pending', 'skipped', 'cancelled', 'completed'];
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const MOST_ROWS = 20;

/** The tasks of a run as lines of text. Neither an event nor a frame costs more in a larger run. */
export class TaskBoard {
  readonly #members = new Map(STATES.map((state) => [state, new Set<string>()]));
  readonly #states = new Map<string, State>();
  /** A task that waits for its own items or sub-flow makes no call, and yet is not in a queue. */
  readonly #parents = new Set<string | undefined>();
  #largestName = 0;

  constructor(private readonly view: RunView) {
    for (const { parent } of view.tasks.values()) this.#parents.add(parent);
    for (const id of view.tasks.keys()) this.#refresh(id);
  }

  /** Call it once the view shows the event. */
  apply(event: RunEvent): void {
    if (event.type === 'tasks_added') {
      for (const { id, parent } of event.tasks) {
        this.#parents.add(parent);
        this.#refresh(id);
        if (parent !== undefined) this.#refresh(parent);
      }
    } else if (event.type === 'tasks_removed') for (const id of event.tasks) this.#refresh(id);
    else if (event.type === 'run_started' || event.type === 'run_ended')
      for (const id of this.view.tasks.keys()) this.#refresh(id);
    else if (event.type === 'approval_requested') this.#refresh(event.request.task);
    else if ('task' in event && event.task !== undefined) this.#refresh(event.task);
  }

  /** At most `rows` lines, none wider than `columns`. */
  frame(columns: number, rows: number, now: number): Text[] {
    const room = Math.max(0, Math.min(MOST_ROWS, rows - 1));
    const tasks = this.view.tasks.size <= room ? [...this.view.tasks.values()] : this.#busiest(Math.min(room, 12));
    const { usage, activeMs, updatedAt } = this.view;
    const totals = [showTime(activeMs + (updatedAt ? now - updatedAt : 0)), showTokens(usage)];
    if (usage.cost) totals.push(showCost(usage.cost));
    const tally = [this.#tally(), dim(` · ${totals.join(' · ')}`)];
    const bar = this.#bar(Math.min(20, columns - widthOf(tally) - 4));
    return [...this.#rows(tasks, columns, now), ['  ', bar, tally]].map((line) => clipped(line, columns));
  }

  /** What stays on the screen after the run. A rerun's reasons are never cut short or left out. */
  ending(columns: number): Text[] {
    const all = [...this.view.tasks.values()];
    const few = all.length <= MOST_ROWS;
    const tasks = few ? all : all.filter(({ record }) => record?.rerun?.reused === false);
    const rows = this.#rows(tasks, columns).map((row, at) =>
      tasks[at]?.status === 'completed' && tasks[at].record?.rerun ? row : clipped(row, columns),
    );
    return few ? rows : [...rows, ['  ', this.#tally()]];
  }

  #refresh(id: string): void {
    const task = this.view.tasks.get(id);
    let state: State | undefined = task?.status;
    if (state === 'running' && this.view.status !== 'running') state = 'pending';
    else if (state === 'running' && task?.startedAt === undefined && !this.#parents.has(id)) state = 'queued';
    const before = this.#states.get(id);
    if (state === before) return;
    if (before) this.#in(before).delete(id);
    else this.#largestName = Math.max(this.#largestName, widthOf(excerpt(id)));
    if (!state) return void this.#states.delete(id);
    this.#states.set(id, state);
    this.#in(state).add(id);
  }

  #in(state: State): Set<string> {
    return this.#members.get(state) as Set<string>;
  }

  #busiest(room: number): TaskView[] {
    const tasks: TaskView[] = [];
    for (const state of STATES.slice(0, STATES.indexOf('pending'))) {
      for (const id of this.#in(state)) {
        if (tasks.length === room) return tasks;
        tasks.push(this.view.tasks.get(id) as TaskView);
      }
    }
    return tasks;
  }

  #rows(tasks: TaskView[], columns: number, now?: number): Text[] {
    const nameWidth = Math.min(this.#largestName, Math.max(8, Math.floor(columns * 0.4)));
    return tasks.map((task) => {
      const state = this.#states.get(task.id) ?? 'pending';
      const turning = state === 'running' && now !== undefined;
      const until = task.endedAt ?? (turning ? now : undefined);
      const time = until !== undefined && task.startedAt !== undefined ? showTime(until - task.startedAt) : '';
      const name = clipped(excerpt(task.id), nameWidth);
      const tokens = task.usage.input_tokens > 0 && columns >= 60 ? showTokens(task.usage) : '';
      const doing = activityOf(task, state);
      const activity = widthOf(doing) > 0 ? doing : '';
      const cells: [content: Text, width: number][] = [
        [time && dim(time), 8],
        [tokens && dim(tokens), columns >= 60 ? 16 : 0],
        [activity && ['  ', activity], 0],
      ];
      // Padding at the end of a line would wrap when the window shrinks.
      const rest = cells.slice(0, cells.findLastIndex(([content]) => content !== '') + 1);
      return [
        ['  ', turning ? paint('cyan', SPINNER.charAt(Math.floor(now / 100) % SPINNER.length)) : signOf(state), ' '],
        padded(state === 'pending' || state === 'skipped' ? dim(name) : name, rest.length > 0 ? nameWidth : 0),
        rest.map(([content, width]) => padded(content, width, 'right')),
      ];
    });
  }

  #done(): number {
    return (['completed', 'failed', 'skipped', 'cancelled'] as const).reduce(
      (sum, state) => sum + this.#in(state).size,
      0,
    );
  }

  #tally(): Text {
    const counts = STATES.filter(
      (state) => state !== 'completed' && state !== 'pending' && this.#in(state).size > 0,
    ).map((state) => paint(LOOKS[state][1], `${grouped(this.#in(state).size)} ${state}`));
    return joined([`${grouped(this.#done())}/${grouped(this.#states.size)} done`, ...counts], dim(' · '));
  }

  #bar(width: number): Text {
    if (width < 5) return '';
    const filled = Math.floor((this.#done() / Math.max(1, this.#states.size)) * width);
    return [paint('green', '━'.repeat(filled)), dim('─'.repeat(width - filled)), '  '];
  }
}

function activityOf(task: TaskView, state: State): Text {
  if (state === 'queued') return dim('queued');
  if (state === 'waiting') return paint('yellow', 'waits for approval');
  if (state === 'pending') return '';
  if (state !== 'running') return paint(state === 'failed' ? 'red' : 'dim', excerpt(remarkOn(task), 300));
  const facts = [
    task.tool !== undefined && paint('cyan', excerpt(task.tool)),
    task.failedAttempts > 0 && paint('yellow', `attempt ${task.failedAttempts + 1}`),
    task.iterations > 0 && dim(`round ${task.iterations + 1}`),
  ];
  return joined(
    facts.filter((fact) => fact !== false),
    dim(' · '),
  );
}
