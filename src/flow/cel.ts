import { createRequire } from 'node:module';
import type * as Cel from '@marcbachmann/cel-js';
import { messageOf } from '../base/errors.ts';

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};

/** Never changed once built. It is kept only because building it takes milliseconds. */
let environment: Cel.Environment | undefined;

/** Parses CEL. The library is loaded by the first call, so a flow without expressions never pays for it. */
export function parseExpression(expression: string): Cel.ParseResult {
  environment ??= createEnvironment();
  return environment.parse(expression);
}

/** The library's message without its drawing of the source. */
export function celMessage(error: unknown): string {
  return (error as { summary?: string }).summary ?? messageOf(error);
}

function createEnvironment(): Cel.Environment {
  const { Environment } = createRequire(import.meta.url)('@marcbachmann/cel-js') as typeof Cel;
  const created = new Environment({
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
    limits: { maxListElements: 50_000 },
  })
    .registerVariable('params', 'map')
    .registerVariable('tasks', 'map')
    .registerVariable('item', 'dyn')
    .registerVariable('index', 'dyn');
  // JSON has one kind of number, which CEL reads as a double, while the literal `1` is an int.
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: number | bigint, b: number | bigint) => apply(Number(a), Number(b));
    created.registerOperator(`double ${operator} int: double`, mixed);
    created.registerOperator(`int ${operator} double: double`, mixed);
  }
  return created.registerOperator('double % double: double', (a: number, b: number) => a % b);
}
