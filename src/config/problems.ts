import { WeirError } from '../base/errors.ts';
import { nearest } from '../base/text.ts';

/** The keys and list positions that lead to a value. */
export type Path = readonly (string | number)[];

export interface Position {
  line: number;
  column: number;
}

/** A mistake in a flow or config. Its message includes the likely fix. A plain object has a path but no position. */
export interface Problem extends Partial<Position> {
  severity: 'error' | 'warning';
  message: string;
  path: Path;
  file?: string;
}

/** What to point at: the key that ends a path, its value, or the first place in the value where some text stands. */
export type Target = 'key' | 'value' | { text: string };
export type Locate = (path: Path, target: Target) => Position | undefined;

/** Placing a problem and suggesting a fix take time, so a file that is wrong throughout is cut short. */
const MOST_PROBLEMS = 200;

/** Gathers the problems of one file. */
export class Report {
  locate: Locate = () => undefined;
  readonly #problems: Problem[] = [];
  readonly #counts = { error: 0, warning: 0 };

  constructor(readonly file?: string) {}

  get failed(): boolean {
    return this.#counts.error > 0;
  }

  /** Lets a check keep quiet about something that is absent only because it was faulty. */
  hasErrorUnder(path: Path): boolean {
    return this.#problems.some(
      (problem) => problem.severity === 'error' && path.every((step, index) => problem.path[index] === step),
    );
  }

  /** Whether a key that a mapping lacks is explained: by a faulty value, a misspelling, or there being no mapping. */
  mentions(path: Path, key: string): boolean {
    return this.#problems.some(
      ({ severity, path: at, message }) =>
        severity === 'error' &&
        path.every((step, index) => at[index] === step) &&
        (at.length === path.length
          ? message.includes('must be a mapping')
          : at[path.length] === key || (at.length === path.length + 1 && message.endsWith(`mean "${key}"?`))),
    );
  }

  error(path: Path, message: string, target: Target = 'value'): void {
    this.#add('error', () => ({ path: [...path], message, ...this.locate(path, target) }));
  }

  warn(path: Path, message: string, target: Target = 'value'): void {
    this.#add('warning', () => ({ path: [...path], message, ...this.locate(path, target) }));
  }

  errorAt(position: Position | undefined, message: string): void {
    this.#add('error', () => ({ path: [], message, ...position }));
  }

  /** Takes over a problem that was found in another file. */
  adopt(problem: Problem): void {
    this.#add(problem.severity, () => problem);
  }

  /** A sentence with the name that was probably meant, or else the names that there are. */
  suggest(name: string, known: Iterable<string>): string {
    if (this.#counts.error >= MOST_PROBLEMS) return '';
    const names = [...known];
    const meant = nearest(name, names) ?? nearest(name.toLowerCase(), names);
    if (meant !== undefined) return `Did you mean ${quote(meant)}?`;
    if (names.length === 0) return 'There are none.';
    return `Choose from: ${names.slice(0, 30).join(', ')}${names.length > 30 ? ', …' : '.'}`;
  }

  /** This file's problems from top to bottom, then those of other files. */
  list(): Problem[] {
    const own = this.#problems.filter((problem) => problem.file === this.file);
    own.sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0));
    const omitted = (['error', 'warning'] as const)
      .filter((severity) => this.#counts[severity] > MOST_PROBLEMS)
      .map((severity) => {
        const message = `${this.#counts[severity] - MOST_PROBLEMS} more ${severity}s are not shown.`;
        return { severity, message, path: [], file: this.file };
      });
    const all = [...own, ...this.#problems.filter((problem) => problem.file !== this.file), ...omitted];
    // An anchor or a sub-flow that is used twice has the same mistake twice.
    return [...new Map(all.map((problem) => [formatProblem(problem), problem])).values()];
  }

  #add(severity: Problem['severity'], describe: () => Omit<Problem, 'severity'>): void {
    if (++this.#counts[severity] <= MOST_PROBLEMS) this.#problems.push({ severity, file: this.file, ...describe() });
  }
}

/** A name or value as it stands in a message: quoted, on one line, and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 79)}…` : text);
}

/** One line, `file:line:column: severity: message`, which editors and terminals turn into a link. */
export function formatProblem({ file, line, column, path, severity, message }: Problem): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
  const within = line === undefined ? steps.join('').replace(/^\./, '') : `${line}:${column}`;
  const place = [file, within].filter(Boolean).join(':');
  return `${place ? `${place}: ` : ''}${severity}: ${message}`.trimEnd().replace(/\p{Cc}/gu, ' ');
}

/** A file or object that cannot be used. The message lists every problem, one a line. */
export class ProblemsError extends WeirError {
  constructor(readonly problems: Problem[]) {
    super('input', problems.map(formatProblem).join('\n'));
  }
}
