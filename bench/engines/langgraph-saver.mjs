import { randomUUID } from 'node:crypto';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';

/** The checkpointer with its tables made, and the settings of a run that records each step before the next. */
export function openSaver(database) {
  const checkpointer = SqliteSaver.fromConnString(database);
  checkpointer.setup();
  checkpointer.db.pragma('synchronous = NORMAL');
  const config = () => ({ configurable: { thread_id: randomUUID() }, durability: 'sync', recursionLimit: 1e6 });
  return { checkpointer, config, close: () => checkpointer.db.close() };
}
