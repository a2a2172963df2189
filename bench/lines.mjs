export const ENGINES = {
  weir: 'Weir',
  'langgraph-graph': 'LangGraph graph',
  'langgraph-functional': 'LangGraph functional',
  mastra: 'Mastra',
  floor: 'Floor',
};

export const PEERS = ['langgraph-graph', 'langgraph-functional', 'mastra'];

/**
 * Each trial is sampled once a round, and gives one or more lines of the table. A goal is how many `times` better than
 * the best peer Weir must be, or a figure that it must be `within`. `--quick` leaves out the `slow` peers, which are far
 * from the best on each line of the trial.
 */
export const TRIALS = {
  chain: {
    settings: { work: 'chain', size: 1000 },
    lines: [{ title: 'Chain of 1,000, ms', figure: 'ms', times: 4 }],
  },
  'fan-out': {
    settings: { work: 'fanOut', size: 1000 },
    lines: [{ title: 'Fan-out of 1,000, ms', figure: 'ms', times: 4 }],
  },
  'wide-fan-out': {
    settings: { work: 'fanOut', size: 10_000 },
    slow: ['langgraph-functional'],
    lines: [
      { title: 'Fan-out of 10,000, ms', figure: 'ms', times: 4 },
      { title: 'Its peak memory, MB', figure: 'memoryMb', times: 2 },
      { title: 'Its database, MB', figure: 'databaseMb', times: 2 },
    ],
  },
  swarm: {
    settings: { work: 'swarm', size: 1000 },
    lines: [
      { title: 'Planner, 1,000 agents, synthesizer over HTTP, ms', figure: 'ms', times: 2 },
      { title: 'Its peak memory, MB', figure: 'memoryMb', times: 2 },
    ],
  },
  'own-client': {
    settings: { work: 'swarm', size: 1000, ownClient: true },
    engines: ['weir', 'langgraph-graph', 'langgraph-functional'],
    lines: [{ title: 'The same, LangGraph with `ChatOpenAI`, ms', figure: 'ms', times: 3 }],
  },
  'one-call': {
    settings: { work: 'oneCall', size: 1 },
    lines: [{ title: 'One call, process start to exit, ms', figure: 'processMs', times: 2 }],
  },
  dag: {
    settings: { work: 'dag', size: 100 },
    lines: [{ title: 'Random DAG, time over its critical path', figure: 'overBound', within: 1.02 }],
  },
  'capped-dag': {
    settings: { work: 'dag', size: 100, concurrency: 4 },
    lines: [{ title: 'At concurrency 4, over the lower bound', figure: 'overBound', within: 1.15 }],
  },
};
