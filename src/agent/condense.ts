import { estimateTokens } from '../base/text.ts';
import type { Agent } from './agent.ts';
import { together } from './job.ts';
import { AttemptFailure } from './recovery.ts';
import { renderSections, type Section, Thread } from './thread.ts';

const SYSTEM =
  'You take notes for a colleague who cannot see the material. Keep every fact, finding, name, number, file and line ' +
  'that bears on their task, and say where each came from. Leave out the rest. Reply with the notes alone.';

const MOST_STAGES = 10;
export const LEAST_ROOM = 128;

export const tokensOf = (sections: Section[]): number =>
  sections.reduce((sum, { title = '', text }) => sum + estimateTokens(text) + estimateTokens(title) + 3, 0);

/** Has the model turn `sections` into notes for `goal`, in as many stages as it takes to fit `room` tokens. */
export async function condense(
  agent: Agent,
  key: string,
  sections: Section[],
  goal: string,
  room: number,
): Promise<Section[]> {
  const original = tokensOf(sections);
  const task: Section = { title: 'Their task', text: goal };
  const chunkSize = Math.floor(agent.window * 0.7) - tokensOf([task]) - estimateTokens(SYSTEM);
  const tooLarge = (why: string): Error =>
    new Error(
      `The context is about ${original} tokens, and the ${agent.window}-token window of ${agent.model.name} has room for ` +
        `${Math.max(0, Math.floor(room))} beside the instructions; ${why}. Use a larger window, or give the task less to read.`,
    );
  if (room < LEAST_ROOM || chunkSize < LEAST_ROOM) throw tooLarge('that is too little to condense it into');

  let notes = sections;
  let cut = 0;
  for (let stage = 1, size = original; size > room; stage++) {
    const chunks = chunk(notes, chunkSize);
    const maxTokens = Math.floor(Math.min(agent.window / 5, chunks.length === 1 ? room / 2 : chunkSize / 3, 4096));
    const takeNotes = async (material: Section[], index: number): Promise<Section> => {
      const ask = { text: `Write the notes now, in at most ${Math.floor(maxTokens / 2)} words.` };
      const thread = new Thread().say('system', [{ text: SYSTEM }]).say('user', [task, ...material, ask]);
      const { reply, error } = await agent.call(`${key}.s${stage}.${index}`, thread, { maxTokens });
      if (!reply) throw new AttemptFailure('error', `Condensing the context failed: ${error}`);
      if (!reply.text.trim()) throw new AttemptFailure('empty', 'Condensing the context gave empty notes.');
      if (reply.defect) cut++;
      return { title: `Notes on part ${index + 1} of ${chunks.length}`, text: reply.text };
    };
    notes = await together(chunks.map(takeNotes));
    const before = size;
    size = tokensOf(notes);
    if (size > room && (size >= before || stage === MOST_STAGES))
      throw tooLarge(`condensing got it no lower than ${size}`);
  }
  const message =
    `The context (about ${original} tokens) did not fit the ${agent.window}-token window of ${agent.model.name}, ` +
    `so the model condensed it to ${tokensOf(notes)}${cut ? `; ${cut} of its notes reached their length limit` : ''}.`;
  agent.job.once(`${key}.done`, { type: 'warning', task: agent.job.task, message });
  return notes;
}

/** Packs sections into groups of at most `size` tokens, splitting those that are larger. Nothing is left out. */
export function chunk(sections: Section[], size: number): Section[][] {
  const chunks: Section[][] = [];
  let free = 0;
  for (const section of sections) {
    const pieces =
      tokensOf([section]) <= size
        ? [section]
        : splitText(section.text, size - tokensOf([{ ...section, text: '' }])).map((text) => ({
            title: section.title,
            text,
          }));
    for (const piece of pieces) {
      const tokens = estimateTokens(renderSections([piece])) + 1;
      if (tokens > free) {
        chunks.push([]);
        free = size;
      }
      chunks.at(-1)?.push(piece);
      free -= tokens;
    }
  }
  return chunks;
}

/** Pieces of at most `tokens` that join to the whole text, ending at line ends where it has them. */
export function splitText(text: string, tokens: number): string[] {
  const pieces: string[] = [];
  const buffer = new Uint8Array(Math.max(tokens, 2) * 3);
  const encoder = new TextEncoder();
  for (let start = 0; start < text.length; ) {
    const piece = text.slice(
      start,
      start + encoder.encodeInto(text.slice(start, start + buffer.length + 1), buffer).read,
    );
    const lineEnd = start + piece.length < text.length ? piece.lastIndexOf('\n') + 1 : 0;
    pieces.push(lineEnd > piece.length / 2 ? piece.slice(0, lineEnd) : piece);
    start += (pieces.at(-1) as string).length;
  }
  return pieces;
}
