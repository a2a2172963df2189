// A flow with a planner, a loop and side effects, whose tools are those of an MCP child process.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { SqliteJournal } from '../../src/journal/sqlite.ts';
import { asker, dag, task } from '../cli/flows.js';
import { commandLine, until } from '../support/command.js';
import { stdioMcpServer } from '../support/mcp-server.js';

const PARTS = ['p1', 'p2', 'p3'];
const LETTERS = ['first', 'second'];
/** The planner, its tasks, two rounds of a draft that looks something up and its check, and a turn a letter and one more. */
const MODEL_CALLS = 1 + PARTS.length + 2 * (2 + 1) + LETTERS.length + 1;

const FLOW = dag(
  task('plan', { generates_tasks: true, tools: [] }),
  task('draft', { depends_on: ['plan'], tools: ['post.look'] }),
  task('check', { depends_on: ['draft'], tools: [], back_edges: [{ target: 'draft', max_iterations: 1 }] }),
  task('send', { depends_on: ['check'], tools: ['post.send'] }),
);

/** It ignores the end of its input, so only Weir can end it. A file named after a fault makes the next send meet it. */
const post = stdioMcpServer(`async () => {
  const { appendFileSync, existsSync, rmSync } = await import('node:fs');
  const file = (name) => process.env.FOLDER + '/' + name;
  const ordered = (fault) => existsSync(file(fault)) && !rmSync(file(fault));
  appendFileSync(file('children'), process.pid + '\\n');
  setInterval(() => {}, 1000);
  const send = async ({ letter }, { disconnect }) => {
    appendFileSync(file('sent'), letter + '\\n');
    if (ordered('dies')) disconnect();
    await new Promise((resolve) => setTimeout(resolve, ordered('hangs') ? 1e9 : 15));
  };
  const parameters = { type: 'object', properties: { letter: { type: 'string' } } };
  return { tools: { look: { run: () => 'seen', readOnly: true }, send: { run: send, parameters } } };
}`);

function answer(body, serial) {
  const turn = body.messages.filter(({ role }) => role === 'tool').length;
  const who = asker(body);
  if (who === 'plan') return { text: JSON.stringify(PARTS.map((id) => task(id, { tools: [] }))) };
  if (who === 'draft' && turn === 0) return { toolCalls: [{ name: 'look' }] };
  if (who === 'send' && LETTERS[turn]) return { toolCalls: [{ name: 'send', arguments: { letter: LETTERS[turn] } }] };
  return { text: who === 'send' ? 'Sent.' : `Reply number ${serial}.` };
}

/** The living processes whose id is one of these, or which watch over one of them. */
function survivors(pids) {
  return readdirSync('/proc').filter((pid) => {
    try {
      const words = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
      return pids.includes(pid) ? words.length > 1 : words.at(-3) === 'weir-watchdog' && pids.includes(words.at(-2));
    } catch {
      return false;
    }
  });
}

export const RUN = ['flow', 'run', 'flow.yaml', '--run-id', 'r', '--json'];
export const RESUME = ['runs', 'resume', 'r', '--json'];

/** `intercept(body, { response })` is awaited before each reply, and gives true if it has dealt with the request. */
export async function errand({ intercept, limits } = {}) {
  let serials = 0;
  const model = async (body, exchange) => {
    const serial = ++serials;
    if ((await intercept?.(body, exchange)) === true) return undefined;
    // The count of tokens marks the reply, so that the journal tells which ones it recorded.
    return { ...answer(body, serial), usage: { input: serial, output: 1 } };
  };
  const config = {
    limits,
    mcp_servers: { post: { ...post, env: { FOLDER: `\${HOME}/work` }, clearance: 'sensitive' } },
  };
  const weir = await commandLine({ files: { 'flow.yaml': FLOW }, model, config });
  const database = join(weir.home, 'weir.db');
  const linesOf = (name) => {
    const file = join(weir.cwd, name);
    return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
  };
  const noChildLeft = () => until(() => process.platform !== 'linux' || survivors(linesOf('children')).length === 0);

  /** Does what a person would: starts or resumes the run, and looks whether a call in doubt happened. */
  async function goOn(watch) {
    for (let args = RESUME; ; ) {
      await noChildLeft();
      const running = weir.start(args);
      watch?.(running);
      const ended = await running.ended;
      if (ended.status === 2 && args === RESUME) args = RUN;
      else if (ended.status !== 3) return ended;
      else {
        expect(ended.json.requests).toMatchObject([{ kind: 'in_doubt' }]);
        const happened = linesOf('sent').includes(ended.json.requests[0].arguments.letter);
        args = ['runs', happened ? 'deny' : 'approve', 'r', '--resume', '--json'];
      }
    }
  }

  async function expectWhole(ended) {
    expect(ended.status, ended.stderr).toBe(0);
    expect(ended.json.output).toBe('Sent.');
    expect(linesOf('sent')).toEqual(LETTERS);
    await noChildLeft();

    const journal = new SqliteJournal(database);
    const { events } = await journal.events('r').finally(() => journal.close());
    const recorded = events
      .filter(({ type, error }) => type === 'model_call' && !error)
      .map(({ usage }) => usage.input);
    const requests = weir.server.requests.map((body) => JSON.stringify(body.messages));
    const repeated = recorded.filter((serial) => requests.lastIndexOf(requests[serial - 1]) !== serial - 1);
    const actedOn = [...requests.join().matchAll(/Reply number (\d+)\./g)].map(([, serial]) => Number(serial));
    expect({ repeated, lost: actedOn.filter((serial) => !recorded.includes(serial)) }).toEqual({
      repeated: [],
      lost: [],
    });
    expect(recorded).toHaveLength(MODEL_CALLS);
  }

  const finish = async () => expectWhole(await goOn());
  return { weir, database, sent: () => linesOf('sent'), noChildLeft, goOn, expectWhole, finish };
}
