/** Counts a task's time while a call of its own is under way, and not while it only queues. */
export class WorkClock {
  readonly signal: AbortSignal;
  private readonly expiry = new AbortController();
  private leftMs: number;
  private working = 0;
  private since = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly seconds: number,
    outer: AbortSignal,
  ) {
    this.leftMs = seconds * 1000;
    this.signal = AbortSignal.any([outer, this.expiry.signal]);
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    if (this.working++ === 0) {
      this.since = performance.now();
      const expire = (): void => this.expiry.abort(new Error(`The task passed its timeout of ${this.seconds} s.`));
      this.timer = setTimeout(expire, Math.min(this.leftMs, 2 ** 31 - 1));
    }
    try {
      return await work();
    } finally {
      if (--this.working === 0) {
        clearTimeout(this.timer);
        this.leftMs -= performance.now() - this.since;
      }
    }
  }
}
