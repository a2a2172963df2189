import { stringify } from 'yaml';
import { type Block, toHtml, toMarkdown } from './document.ts';
import type { Envelope } from './envelope.ts';
import type { Citation, Sitrep, SitrepEvent } from './sitrep/types.ts';

/** The envelope as a page for a person: the deliverable, its gaps, and the verdict. */
export function renderEnvelope(envelope: Envelope, format: 'markdown' | 'html'): string {
  const { quality_scores, estimated_human_edit_minutes, metadata } = envelope;
  const scores = Object.entries(quality_scores).map(([name, score]) => `${name.replace('_', ' ')} ${score}`);
  const verdict =
    metadata.iterations === 0
      ? 'FAIL. Nothing was evaluated.'
      : `${metadata.verdict}. Out of 5: ${scores.join(', ')}. About ${estimated_human_edit_minutes} minutes of editing.`;
  const blocks: Block[] = [
    ...deliverableBlocks(envelope),
    ...listed('Gaps', envelope.known_gaps),
    ...listed('Assumptions', envelope.assumptions),
    ...listed('Next steps', envelope.recommended_next_actions),
    ...section('Verdict', verdict),
  ];
  return format === 'html' ? toHtml(blocks) : toMarkdown(blocks);
}

/** A workflow as JSON or a flow as YAML, ready to be saved and run. Undefined for any other deliverable. */
export function deliverableFile({ deliverable_artifact, metadata }: Envelope): string | undefined {
  if (metadata.deliverable === 'flow') return stringify(deliverable_artifact, { lineWidth: 100 });
  return metadata.deliverable === 'workflow' ? `${JSON.stringify(deliverable_artifact, null, 2)}\n` : undefined;
}

function deliverableBlocks(envelope: Envelope): Block[] {
  const { deliverable, navigator } = envelope.metadata;
  if (deliverable === 'sitrep') return sitrepBlocks(envelope.deliverable_artifact as unknown as Sitrep);
  const blocks: Block[] = [{ type: 'title', text: envelope.objective }];
  const text = deliverableFile(envelope);
  if (text) blocks.push({ type: 'code', language: deliverable === 'flow' ? 'yaml' : 'json', text });
  if (deliverable === 'recommendation') blocks.push(...section(`Use ${navigator?.tool}`, navigator?.reasoning ?? ''));
  return blocks;
}

function sitrepBlocks({ title, period, summary, events, assessment, actions }: Sitrep): Block[] {
  const span = period && [...new Set([period.from, period.to])].map(readableTime).join(' to ');
  return [
    { type: 'title', text: title },
    ...(span ? [{ type: 'paragraph' as const, text: `Period: ${span}` }] : []),
    ...section('Summary', summary),
    ...(events.length > 0 ? [heading('Events'), { type: 'list' as const, items: events.map(eventItem) }] : []),
    ...section('Assessment', assessment),
    ...listed('Recommended actions', actions),
  ];
}

function eventItem(event: SitrepEvent) {
  const place = ({ source, line }: Citation) => `${source}:${line}`;
  const more = event.also.length > 3 ? `, and ${event.also.length - 3} more` : '';
  const cited = `(${[event, ...event.also.slice(0, 3)].map(place).join(', ')}${more})`;
  const lead = event.time ? readableTime(event.time) : 'Undated';
  return event.description === event.quote
    ? { lead, text: `“${event.quote}” ${cited}` }
    : { lead, text: event.description, quote: `“${event.quote}” ${cited}` };
}

const readableTime = (time: string) => time.replace('T', ' ').replace(/^--/, '????-').trim();
const heading = (text: string): Block => ({ type: 'heading', text });

function section(title: string, text: string): Block[] {
  return text.trim() === '' ? [] : [heading(title), { type: 'paragraph', text }];
}

function listed(title: string, lines: string[]): Block[] {
  return lines.length === 0 ? [] : [heading(title), { type: 'list', items: lines.map((text) => ({ text })) }];
}
