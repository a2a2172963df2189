import type { Epoch } from './batch.ts';

interface Entry<T> {
  value: Promise<T>;
  users: number;
  timer?: NodeJS.Timeout;
}

/**
 * What a worker keeps for each run that it is working on. It is closed once it has gone unused for `idleMs`. One that
 * fails to open is not kept.
 */
export class PerSitting<T> {
  private readonly entries = new Map<string, Entry<T>>();

  constructor(
    private readonly idleMs: number,
    private readonly open: (epoch: Epoch) => Promise<T>,
    private readonly dispose?: (value: T) => Promise<void>,
  ) {}

  async use<Result>({ run, epoch }: Epoch, work: (value: T) => Promise<Result>): Promise<Result> {
    const name = `${run} ${epoch}`;
    const entry: Entry<T> = this.entries.get(name) ?? { value: this.open({ run, epoch }), users: 0 };
    this.entries.set(name, entry);
    clearTimeout(entry.timer);
    entry.users++;
    const value = await entry.value.catch((error: unknown) => {
      this.entries.delete(name);
      throw error;
    });
    try {
      return await work(value);
    } finally {
      if (--entry.users === 0) entry.timer = setTimeout(() => this.drop(name), this.idleMs).unref();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.entries.keys()].map((name) => this.drop(name)));
  }

  private async drop(name: string): Promise<void> {
    const entry = this.entries.get(name);
    this.entries.delete(name);
    clearTimeout(entry?.timer);
    await entry?.value.then(this.dispose).catch(() => {});
  }
}
