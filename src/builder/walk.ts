/**
 * Decides which node of a workflow runs next. It sees no text and imports nothing, so both the dry run and the
 * engine's machine drive it. Nodes run as early as they can, yet each reads what it would if they ran one at a time.
 */

/** A workflow without its text. Nodes are in running order, and name each other by their place in it. */
export type WalkShape = WalkNode[];

export interface WalkNode {
  name: string;
  /** The innermost loop whose body it is in. */
  within?: number;
  /** How many edges lead to it. */
  inputs: number;
  out: { handle: string; to: number }[];
  reads: WalkRead[];
  role: 'value' | 'branch' | 'terminal' | 'loop';
  /** For a loop: a pass depends on those before it. */
  inOrder?: boolean;
}

export type WalkRead = { input: true } | { loop: number } | { writers: number[]; carriers: number[] };

/** Names the step that gave a value, with the index when it is a loop's item. Null for an input, or for no value. */
export type Origin = { step: string; index?: number } | null;

export interface Step {
  /** The node's name, with the pass of each loop around it: `score[2]`. */
  id: string;
  node: number;
  /** The step of the loop around it. */
  parent?: string;
  /** The steps that led here. That this one runs at all tells something about their values. */
  after: string[];
  /** One for each of the node's reads. */
  origins: Origin[];
  /** Set on a loop's second step, which gathers the last value of each pass. */
  gathers?: string[];
}

/** What a step found: the handle that a branch takes, or the length of a loop's list. */
export interface StepFacts {
  handle?: string;
  items?: number;
}

export interface WalkListener {
  start(step: Step): void;
  skip(step: Pick<Step, 'id' | 'node' | 'parent'>): void;
}

/** When a step would run if all ran one at a time: its place, after the place and pass of each loop around it. */
type Moment = number[];

interface Done {
  node: number;
  step: string;
  moment: Moment;
}

/** The whole workflow, or one pass of a loop. */
interface Frame {
  moment: Moment;
  suffix: string;
  loop?: LoopRun;
  /** Nodes that have neither finished nor been skipped. */
  open: number;
  arrived: Map<number, number>;
  /** For each node, the steps whose edges to it were taken. */
  taken: Map<number, string[]>;
  done: Map<number, Done>;
  last?: Done;
}

interface LoopRun {
  node: number;
  step: string;
  frame: Frame;
  items: number;
  finished: number;
  /** What the finished passes left. */
  done: Map<number, Done>;
  /** The last step of each pass. */
  results: (Done | undefined)[];
}

export class Walk {
  private readonly running = new Map<string, { node: number; frame: Frame; gathers: boolean }>();
  private readonly sizes = new Map<number | undefined, number>();
  private ending: Done | undefined;

  constructor(
    private readonly shape: WalkShape,
    private readonly listener: WalkListener,
  ) {
    for (const { within } of shape) this.sizes.set(within, (this.sizes.get(within) ?? 0) + 1);
  }

  begin(): void {
    const frame = this.newFrame();
    for (const [node, { inputs }] of this.shape.entries()) if (inputs === 0) this.start(node, frame);
  }

  /** Tells the walk that a step has finished. A step that failed is not settled, so what needs it never starts. */
  settle(id: string, facts: StepFacts = {}): void {
    const step = this.running.get(id);
    if (!step) return;
    this.running.delete(id);
    const { node, frame, gathers } = step;
    const { role } = this.node(node);
    if (role === 'loop' && !gathers) {
      this.openLoop({ node, step: id, frame, items: facts.items ?? 0, finished: 0, done: new Map(), results: [] });
      return;
    }
    const done = { node, step: id, moment: [...frame.moment, node] };
    frame.done.set(node, done);
    if (isLater(done.moment, frame.last?.moment)) frame.last = done;
    if (role === 'terminal' && !this.isOver(done.moment)) this.ending = done;
    this.leave(node, id, frame, gathers ? 'complete' : (facts.handle ?? 'out'));
  }

  /** The step whose value is the answer, once no step that comes before it is still open. */
  answer(): string | undefined {
    const open = [...this.running.values()].some(({ node, frame }) => !this.isOver([...frame.moment, node]));
    return open ? undefined : this.ending?.step;
  }

  private node(index: number): WalkNode {
    return this.shape[index] as WalkNode;
  }

  private isOver(moment: Moment): boolean {
    return this.ending !== undefined && isLater(moment, this.ending.moment);
  }

  private newFrame(loop?: LoopRun, pass = 0): Frame {
    return {
      moment: loop ? [...loop.frame.moment, loop.node, pass] : [],
      suffix: loop ? `${loop.frame.suffix}[${pass}]` : '',
      loop,
      open: this.sizes.get(loop?.node) ?? 0,
      arrived: new Map(),
      taken: new Map(),
      done: new Map(),
    };
  }

  private start(node: number, frame: Frame, finished?: LoopRun): void {
    if (this.isOver([...frame.moment, node])) return;
    const { name, reads } = this.node(node);
    const step = { id: `${name}${frame.suffix}${finished ? '[all]' : ''}`, node, parent: frame.loop?.step };
    this.running.set(step.id, { node, frame, gathers: finished !== undefined });
    if (!finished) {
      const origins = reads.map((read) => originOf(read, frame));
      this.listener.start({ ...step, after: frame.taken.get(node) ?? [], origins });
      return;
    }
    const ends = finished.results.filter((end) => end !== undefined);
    // A pass that stops at a branch has filtered its item out.
    const gathers = ends.filter((end) => this.node(end.node).role !== 'branch').map((end) => end.step);
    this.listener.start({ ...step, after: [finished.step, ...ends.map((end) => end.step)], origins: [], gathers });
  }

  /** Follows the taken handle, and skips each node that no taken edge reaches. */
  private leave(first: number, step: string, frame: Frame, handle: string): void {
    const leaving: [number, string | undefined][] = [[first, handle]];
    for (const [node, taken] of leaving) {
      const opens = taken === 'iteration';
      if (!opens) frame.open--;
      for (const edge of this.node(node).out) {
        if ((edge.handle === 'iteration') !== opens) continue;
        if (edge.handle === taken && !frame.taken.get(edge.to)?.push(step)) frame.taken.set(edge.to, [step]);
        const arrived = (frame.arrived.get(edge.to) ?? 0) + 1;
        frame.arrived.set(edge.to, arrived);
        if (arrived < this.node(edge.to).inputs) continue;
        if (frame.taken.has(edge.to)) this.start(edge.to, frame);
        else {
          this.listener.skip({ id: this.node(edge.to).name + frame.suffix, node: edge.to, parent: frame.loop?.step });
          leaving.push([edge.to, undefined]);
        }
      }
    }
    if (frame.open === 0 && frame.loop) this.closePass(frame, frame.loop);
  }

  private openLoop(loop: LoopRun): void {
    const together = this.node(loop.node).inOrder ? Math.min(1, loop.items) : loop.items;
    for (let pass = 0; pass < together; pass++) this.openPass(loop, pass);
    if (loop.items === 0) this.start(loop.node, loop.frame, loop);
  }

  private openPass(loop: LoopRun, pass: number): void {
    this.leave(loop.node, loop.step, this.newFrame(loop, pass), 'iteration');
  }

  private closePass(frame: Frame, loop: LoopRun): void {
    for (const [node, done] of frame.done) {
      if (isLater(done.moment, loop.done.get(node)?.moment)) loop.done.set(node, done);
    }
    loop.results[frame.moment.at(-1) ?? 0] = frame.last;
    loop.finished++;
    if (loop.finished === loop.items) {
      for (const [node, done] of loop.done) loop.frame.done.set(node, done);
      this.start(loop.node, loop.frame, loop);
    } else if (this.node(loop.node).inOrder) this.openPass(loop, loop.finished);
  }
}

function originOf(read: WalkRead, start: Frame): Origin {
  if ('input' in read) return null;
  let latest: Done | undefined;
  for (let frame: Frame | undefined = start; frame; frame = frame.loop?.frame) {
    const { done, loop, moment } = frame;
    if ('loop' in read) {
      if (loop?.node === read.loop) return { step: loop.step, index: moment.at(-1) };
      continue;
    }
    const found = [...read.writers.map((node) => done.get(node)), ...read.carriers.map((node) => loop?.done.get(node))];
    for (const each of found) if (each && isLater(each.moment, latest?.moment)) latest = each;
  }
  return latest ? { step: latest.step } : null;
}

/** A loop's own moment counts as after its passes, since it gathers them. */
function isLater(a: Moment, b: Moment | undefined): boolean {
  if (!b) return true;
  const differs = a.findIndex((place, index) => place !== b[index]);
  if (differs < 0) return a.length < b.length;
  return differs < b.length && (a[differs] as number) > (b[differs] as number);
}
