export const task = (id, more = {}) => ({ id, specialist: 'analyst', mandate: `Do ${id}.`, ...more });
export const dag = (...tasks) => ({ name: 'sample', tasks });

/** The id of the `task` that a request is for. */
export const asker = (body) =>
  /## Your task\nDo (\S+)\./.exec(body.messages.find(({ role }) => role === 'user').content)?.[1];
export const echo = (body) => `${asker(body)} is done`;
export const never = () => new Promise(() => {});

export const chain = dag(task('a'), task('b', { depends_on: ['a'] }), task('c', { depends_on: ['b'] }));

export const desk = {
  name: 'desk',
  kind: 'handoff',
  entry: 'router',
  nodes: [
    { id: 'router', system_prompt: 'You route.' },
    { id: 'billing', system_prompt: 'You bill.', operations: ['read'] },
  ],
  edges: [{ from: 'router', to: 'billing', description: 'Money' }],
};

export function deskModel({ messages }) {
  if (!messages[0].content.startsWith('You route.')) return `reply ${messages.length}`;
  return { toolCalls: [{ name: 'handoff', arguments: { target: 'billing', task: 'Help.' } }] };
}
