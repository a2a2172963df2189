import { digest, estimateTokens } from '../base/text.ts';
import type { Message, ModelReply, ToolCall } from '../models/types.ts';

/** One part of a prompt. */
export interface Section {
  title?: string;
  text: string;
  /** The text is this record's output, so a transcript need not hold it again. */
  ref?: string;
}

/** A message of the engine's own, as a transcript keeps it. */
export interface Sent {
  role: 'system' | 'user' | 'assistant';
  sections: (Omit<Section, 'text'> & { text?: string })[];
}

const renderSection = ({ title, text }: Section): string => (title ? `## ${title}\n${text}` : text);
const asStored = (section: Section) => (section.ref ? { title: section.title, ref: section.ref } : section);

export function renderSections(sections: Section[]): string {
  return sections.map(renderSection).join('\n\n');
}

/** Like `concat`, which is slow to find that most lists are empty. The result may be one of the lists. */
export function inOrder(...lists: Section[][]): Section[] {
  return lists.reduce(followedBy);
}

function followedBy(first: Section[], second: Section[]): Section[] {
  if (second.length === 0) return first;
  return first.length === 0 ? second : [...first, ...second];
}

/** Tokens that a chat template spends on each message. */
const FRAMING = 8;

/** A conversation with a model. Its size and digest are kept as it grows, so a turn costs only what it adds. */
export class Thread {
  readonly messages: Message[] = [];
  tokens = 0;
  private fingerprint = '';
  private unsent: Sent[] = [];
  private undigested = '';

  say(role: Sent['role'], sections: Section[]): this {
    const stored = sections.map(asStored);
    this.unsent.push({ role, sections: stored });
    this.add({ role, text: renderSections(sections) }, JSON.stringify(stored));
    return this;
  }

  addReply({ text, toolCalls, opaque }: ModelReply): void {
    const calls = toolCalls.length > 0 ? JSON.stringify(toolCalls) : '';
    this.tokens += estimateTokens(calls);
    this.add({ role: 'assistant', text, toolCalls: calls ? toolCalls : undefined, opaque }, text + calls);
  }

  /** `identity` leaves out notes of the engine's that may differ on replay. */
  addResult(call: ToolCall, text: string, identity = text): void {
    this.add({ role: 'tool', text, callId: call.id, name: call.name }, identity);
  }

  /** The digest of the whole thread, and the engine's messages since the last request. */
  request(): { digest: string; sent: Sent[] } {
    if (this.undigested) this.fingerprint = digest(this.fingerprint + this.undigested);
    const sent = this.unsent;
    this.unsent = [];
    this.undigested = '';
    return { digest: this.fingerprint, sent };
  }

  private add(message: Message, identity: string): void {
    this.messages.push(message);
    this.tokens += estimateTokens(message.text) + FRAMING;
    this.undigested += `${message.role}:${identity}\n`;
  }
}
