/**
 * A map for large values that come and go by the thousand. V8 links each table that a `Map` has outgrown to the next,
 * so once one is in the old generation, every later one is kept until a full collection, with all that it held. This
 * breaks the chain now and then, which saves a fan-out of 10,000 a tenth of its memory.
 */
export class PassingMap<Key, Value> {
  private entries = new Map<Key, Value>();
  private deletions = 0;

  get size(): number {
    return this.entries.size;
  }

  get(key: Key): Value | undefined {
    return this.entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.entries.set(key, value);
  }

  delete(key: Key): void {
    this.entries.delete(key);
    if (++this.deletions < 32 + 4 * this.entries.size) return;
    this.entries = new Map(this.entries);
    this.deletions = 0;
  }

  values(): Value[] {
    return [...this.entries.values()];
  }
}
