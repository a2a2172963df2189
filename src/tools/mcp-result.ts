import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { canonicalJson } from '../base/json.ts';
import { withinLimit } from './page.ts';
import type { ToolResult } from './types.ts';

/** MCP has one flag for every failure, so only the wording tells a model's mistake from a broken tool. */
const MISTAKE =
  /\b(ENOENT|ENOTDIR|EISDIR|EEXIST|no such|not found|not exist|could not find|already exists|invalid|validation|unknown|required|missing|must|outside allowed)\b/i;

export function toolResult({ content = [], structuredContent, isError }: CallToolResult): ToolResult {
  const parts = content.map(blockText);
  // Servers are asked to repeat structured content as text, but some give only a caption.
  if (structuredContent !== undefined && !repeats(parts, structuredContent)) {
    parts.push(JSON.stringify(structuredContent));
  }
  const whole =
    parts.join('\n') || (isError ? 'The tool failed and gave no reason.' : 'Done; the tool gave no output.');
  const text = withinLimit(whole);
  return isError ? { text, error: MISTAKE.test(text) ? 'mistake' : 'fault' } : { text };
}

function repeats(parts: string[], structured: unknown): boolean {
  const values = Object.values(structured ?? {});
  // The usual wrappers: the content blocks again, or one field that holds the text.
  const [only] = values.length === 1 ? values : [];
  if (Array.isArray(only) && only.length === parts.length && only.every((item) => item?.type)) return parts.length > 0;
  const forms = [structured, only].map(canonicalJson);
  return parts.some((part) => {
    try {
      return part === only || forms.includes(canonicalJson(JSON.parse(part)));
    } catch {
      return false;
    }
  });
}

function blockText(block: ContentBlock): string {
  const unseen = (what: string, base64: string): string =>
    `[${what}, ${Buffer.byteLength(base64, 'base64')} bytes: not shown, as only text is passed on]`;
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
    case 'audio':
      return unseen(`${block.type}, ${block.mimeType}`, block.data);
    case 'resource_link':
      return `[link to ${block.uri}: ${block.description ?? block.name}]`;
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return `[${resource.uri}]\n${resource.text}`;
      return unseen(`${resource.uri}, ${resource.mimeType ?? 'binary'}`, resource.blob);
    }
  }
}
