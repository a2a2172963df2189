/** Makes a value when it is first asked for. A schema built at load would slow every program that imports Weir. */
export function onFirstUse<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
