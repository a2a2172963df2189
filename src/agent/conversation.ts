import type { JsonSchema } from '../base/json.ts';
import { estimateTokens } from '../base/text.ts';
import type { ModelReply } from '../models/types.ts';
import type { Agent, Question } from './agent.ts';
import { condense, LEAST_ROOM, tokensOf } from './condense.ts';
import { type Reading, readTyped } from './json-reply.ts';
import { AttemptFailure, withRetries } from './recovery.ts';
import { inOrder, type Section, Thread } from './thread.ts';
import { type CallResult, ToolCaller } from './tool-calls.ts';
import type { Toolset } from './toolset.ts';

/** What an agent is asked to do. The prompt is `context`, then `ask`: put first what sibling jobs share. */
export interface Brief {
  system: string;
  /** Material, which is condensed if it does not fit. */
  context?: Section[];
  /** Instructions, which are always sent whole. */
  ask: Section[];
  history?: { role: 'user' | 'assistant'; text: string }[];
  tools?: Toolset;
  maxTurns?: number;
  /** Constrains a turn that has no tools. */
  schema?: JsonSchema;
  /** With tools, an answer that has a problem gets one more turn, without tools and under the schema. */
  problemWith?(text: string): Promise<string | undefined>;
}

export interface Answer {
  text: string;
  handoff?: CallResult['handoff'];
}

export const USUAL_TURNS = { task: 25, node: 10 };
const SAME_CALLS = { warn: 3, stop: 5 };
const MOST_REFITS = 4;

/** One attempt: the tool loop, up to an answer. Throws `AttemptFailure` when there is none. */
export async function converse(agent: Agent, key: string, brief: Brief): Promise<Answer> {
  const { tools, schema, maxTurns = USUAL_TURNS.task } = brief;
  const fitted = new FittedThread(agent, key, brief);
  const caller = tools?.specs.length ? new ToolCaller(agent, tools) : undefined;
  const question: Question = caller ? { tools: tools?.specs, overhead: tools?.tokens } : { schema };
  let repeated = { signature: '', times: 0 };

  for (let turn = 1; turn <= maxTurns; turn++) {
    const reply = await fitted.reply(`t${turn}`, question);
    if (reply.toolCalls.length === 0 && !reply.defect) {
      const problem = caller && reply.text.trim() ? await brief.problemWith?.(reply.text) : undefined;
      if (!problem) return answerIn(reply);
      fitted.thread.addReply(reply);
      fitted.thread.say('user', [{ text: `${problem}\nReply with the corrected JSON alone.` }]);
      return answerIn(await fitted.reply('final', { schema }));
    }
    fitted.thread.addReply(reply);
    if (reply.defect) {
      fitted.thread.say('user', [
        { text: 'That tool call could not be read, and nothing ran. Make a proper call, or answer.' },
      ]);
      continue;
    }
    const results = await (caller ?? new ToolCaller(agent)).callAll(`${key}.t${turn}`, reply.toolCalls);
    const handoff = results.find((result) => result.handoff)?.handoff;
    if (handoff) return { text: reply.text, handoff };

    const signature = JSON.stringify(
      reply.toolCalls.map((call, index) => [call.name, call.arguments, results[index]?.text]),
    );
    repeated = { signature, times: signature === repeated.signature ? repeated.times + 1 : 1 };
    if (repeated.times === SAME_CALLS.stop) {
      throw new AttemptFailure(
        'error',
        `The same call to ${reply.toolCalls[0]?.name} gave the same result ${SAME_CALLS.stop} times in a row.`,
      );
    }
    const advice =
      repeated.times === SAME_CALLS.warn
        ? '\n\n[You keep making the same call and getting the same result. Do something else, or answer.]'
        : turn === maxTurns - 1 && maxTurns > 3
          ? '\n\n[The next turn is your last. Give your answer in it.]'
          : '';
    for (const [index, call] of reply.toolCalls.entries()) {
      const { text } = results[index] as CallResult;
      fitted.thread.addResult(call, index === results.length - 1 ? text + advice : text, text);
    }
  }
  throw new AttemptFailure(
    'turns',
    `There was no answer after ${maxTurns} model turns (max_iterations). Use fewer tool calls.`,
  );
}

function answerIn({ text, defect }: ModelReply): Answer {
  if (!text.trim() || defect) throw new AttemptFailure('empty', 'The reply was empty.');
  return { text };
}

/** A thread that is kept inside the model's window. */
class FittedThread {
  thread: Thread;
  private context: Section[];
  /** The messages before the model's first reply. */
  private opening: number;
  private toolNotes: Section[] = [];

  constructor(
    private readonly agent: Agent,
    private readonly key: string,
    private readonly brief: Brief,
  ) {
    this.context = brief.context ?? [];
    this.thread = this.open(brief.history);
    this.opening = this.thread.messages.length;
  }

  async reply(turn: string, question: Question): Promise<ModelReply> {
    const { agent } = this;
    for (let refit = 0; ; refit++) {
      const key = `${this.key}.${turn}${refit ? `.r${refit}` : ''}`;
      const size = this.thread.tokens + (question.overhead ?? 0);
      if (size > agent.room) await this.shrink(`${key}.fit`, question.overhead ?? 0);
      const { reply, error, overflow } = await agent.call(key, this.thread, question);
      if (reply?.defect === 'truncated') {
        throw new AttemptFailure(
          'validation',
          'The reply was cut off: it reached the token limit, or kept repeating itself. Keep it shorter.',
          {
            cutOff: reply.text,
          },
        );
      }
      if (reply) return reply;
      if (!overflow) throw new AttemptFailure('error', error ?? 'The model failed.');
      if (refit === MOST_REFITS)
        throw new Error(`A prompt of about ${size} tokens does not fit ${agent.model.name}: ${error}`);
      // The window is kept in this engine's own estimate of tokens, which the server's count corrects.
      const sent = this.thread.tokens + (question.overhead ?? 0);
      const { window, prompt } = overflow;
      const told = window && prompt ? (window * sent) / Math.max(prompt, sent) : (window ?? sent / 2);
      agent.window = Math.floor(Math.min(told, sent));
    }
  }

  private open(history?: Brief['history']): Thread {
    const thread = new Thread();
    if (this.brief.system) thread.say('system', [{ text: this.brief.system }]);
    if (history) for (const { role, text } of history) thread.say(role, [{ text }]);
    return thread.say('user', inOrder(this.context, this.brief.ask, this.toolNotes));
  }

  /** Starts the thread afresh, with notes in place of what is too long, and room for some more tool results. */
  private async shrink(key: string, overhead: number): Promise<void> {
    const { agent, brief } = this;
    const goal = brief.ask[0]?.text ?? brief.system;
    const free =
      (agent.room - overhead - tokensOf(brief.ask) - estimateTokens(brief.system) - 32) * (overhead ? 0.7 : 0.95);
    if (free < LEAST_ROOM) {
      // The estimate errs on the high side, so what fits the whole window is worth the server's own count.
      const size = this.thread.tokens + overhead;
      if (size < agent.window) return;
      throw new Error(
        `The prompt is about ${size} tokens, and its instructions and tools alone leave no room in the ${agent.window}-token ` +
          `window of ${agent.model.name}. Use a larger window, a shorter mandate or fewer tools.`,
      );
    }
    const asSection = ({ role, text, ...rest }: Thread['messages'][number]): Section => ({
      title: role,
      text: 'toolCalls' in rest && rest.toolCalls ? `${text}\n${JSON.stringify(rest.toolCalls)}` : text,
    });
    const history = this.thread.messages.slice(brief.system ? 1 : 0, this.opening - 1).map(asSection);
    const work = [...this.toolNotes, ...this.thread.messages.slice(this.opening).map(asSection)];
    const material = [...history, ...this.context];

    const share = work.length > 0 ? free / 2 : free;
    const fits = material.length === 0 ? work.length > 0 : tokensOf(material) <= share;
    this.context = fits ? material : await condense(agent, `${key}.context`, material, goal, share);
    if (work.length > 0) {
      const notes = await condense(agent, `${key}.work`, work, goal, free - tokensOf(this.context));
      this.toolNotes = [{ title: 'Your work so far', text: notes.map((note) => note.text).join('\n\n') }];
    }
    this.thread = this.open();
    this.opening = this.thread.messages.length;
  }
}

/** Asks for text under the recovery table. `key` must differ for each use in a job. Throws `GaveUp`. */
export function askText(agent: Agent, key: string, brief: Brief): Promise<string> {
  return withRetries(agent.job, key, async (attempt) => {
    return (await converse(agent, attempt.key, { ...brief, ask: [...brief.ask, ...attempt.correction] })).text;
  });
}

/** Like `askText`, for a value that fits the schema. `check` may name a further problem, which is asked about again. */
export function askJson<T>(
  agent: Agent,
  key: string,
  brief: Brief & { schema: JsonSchema },
  check?: (value: T) => string | undefined | Promise<string | undefined>,
): Promise<T> {
  const read = async (text: string): Promise<Reading<T>> => {
    const reading = await readTyped<T>(text, brief.schema);
    const problem = reading.problem === undefined ? await check?.(reading.value) : undefined;
    return problem ? { problem } : reading;
  };
  const problemWith = async (text: string): Promise<string | undefined> => (await read(text)).problem;
  return withRetries(agent.job, key, async (attempt) => {
    const { text } = await converse(agent, attempt.key, {
      ...brief,
      problemWith,
      ask: [...brief.ask, ...attempt.correction],
    });
    const reading = await read(text);
    if (reading.problem !== undefined) throw new AttemptFailure('validation', reading.problem, { output: text });
    return reading.value;
  });
}
