import type { Transcript } from '../../../src/server/shapes.ts';
import { runPath, useLoad } from '../model/api.ts';
import { json } from '../model/format.ts';
import type { Story } from '../model/story.ts';
import { Empty, Notice } from '../parts/badges.tsx';
import { Batches } from '../parts/lists.tsx';
import { Markdown, Plain } from '../parts/text.tsx';

const SPEAKERS = { system: 'System prompt', user: 'Prompt', assistant: 'Reply', tool: 'Tool' };

export function TranscriptView({ story, id }: { story: Story; id: string }) {
  const stored = story.state.hasTranscripts && !story.frozen;
  const path = runPath(story.detail.id, `transcript?${new URLSearchParams({ task: id })}`);
  const { value, error } = useLoad<Transcript>(stored ? path : undefined, { version: story.eventsOf(id).length });
  if (story.frozen) return <Empty icon="chat" title="A report holds no transcripts" />;
  if (!stored) {
    return (
      <Empty icon="chat" title="The transcripts were deleted">
        <p>Prompts and tool results are deleted when a run completes. Its outputs and activity stay.</p>
        <p>
          To keep them next time, tick “Keep transcripts” when you start a run, pass <code>--keep-transcripts</code>, or
          set <code>keep_transcripts: true</code> in the flow or the config.
        </p>
      </Empty>
    );
  }
  if (value?.length === 0) return <Empty icon="chat" title="No call of this task has finished" />;
  const entries = value?.filter(({ role, text }) => role === 'tool' || text !== '') ?? [];
  return (
    <div className="scroll">
      <Notice>{error?.message}</Notice>
      <Batches items={entries} size={40}>
        {({ role, by, step, text, arguments: given, failed }) => (
          <details className="card message" data-role={role} data-failed={failed} open={role !== 'system'}>
            <summary>
              <strong>{SPEAKERS[role]}</strong>
              {by && <code>{by}</code>}
              <span className="mono quiet">{step}</span>
            </summary>
            {given && <Plain text={json(given)} />}
            {role === 'assistant' && !/^\s*[[{]/.test(text) ? <Markdown text={text} /> : <Plain text={text} />}
          </details>
        )}
      </Batches>
    </div>
  );
}
