// A model's side of each stage of the pipeline.

const MARKS = {
  navigate: 'Pick the Ask Sage tool',
  normalize: 'task contract',
  extract: 'List every event',
  synthesize: 'the prose of a situation report',
  generate: 'You design a',
  evaluate: 'You judge a',
  critique: 'failed its review',
};

export const stageOf = (system) => Object.keys(MARKS).find((stage) => system.includes(MARKS[stage]));

export const scores = (correctness, minutes = 5, more = {}) => ({
  finding: `Worth ${correctness}.`,
  ...{ correctness, completeness: 4, efficiency: 4, reusability: 4, ...more },
  estimated_human_edit_minutes: minutes,
});

export const outline = (prompt, title = 'Helper') => ({
  title,
  input: 'text',
  steps: [{ do: 'ask', name: 'Answer', prompt }],
});

const USUAL = {
  navigate: { tool: 'Agent Builder', reasoning: 'It is repeatable.' },
  normalize: { objective: 'Do the thing.', constraints: ['Be brief.'], requirements: [], assumptions: [] },
  // Every line that says "failed" is an event.
  extract: (text) => ({ events: (text.match(/^.*failed.*$/gm) ?? []).map((quote) => ({ quote, what: '' })) }),
  synthesize: { title: 'Failures', summary: 'Things failed.', assessment: 'Not good.', actions: ['Mend them.'] },
  generate: outline('Answer the question.'),
  evaluate: scores(4),
  critique: { issues: [{ issue: 'It is vague.', fix: 'Name the audience.' }] },
};

/** Answers by stage: a value, text, a function of the last message, or a list whose last item repeats. */
export function stageReplies(replies = {}) {
  const counts = {};
  return (system, last) => {
    const stage = stageOf(system);
    counts[stage] = (counts[stage] ?? 0) + 1;
    const given = replies[stage] ?? USUAL[stage];
    const reply = Array.isArray(given) ? (given[counts[stage] - 1] ?? given.at(-1)) : given;
    const value = typeof reply === 'function' ? reply(last) : reply;
    return typeof value === 'string' ? value : JSON.stringify(value);
  };
}
