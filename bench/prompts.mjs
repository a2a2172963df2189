// The words that engines send, by which the benchmark's models know what to answer.
export const SYSTEM = 'You are one of a team.';
export const PLAN = 'Plan the work.';
export const SYNTHESIZE = 'Write the report.';

export const mandateOf = (index) => `Do part ${index}.`;

/** The index in the mandate that ends a prompt. */
export const partIn = (prompt) => Number(/Do part (\d+)\.$/.exec(prompt.slice(-24))?.[1]);

export const range = (size) => Array.from({ length: size }, (_, index) => index);
