// The baseline: one plain prompt a case, to an OpenAI-compatible server.
import { Agent, fetch } from 'undici';
import { forEachCase, options, packs, requests } from './cases.mjs';

const WORKFLOW_PROMPT = `You write Agent Builder workflows. Reply with one line of JSON and nothing else.
Node types and their config:
- llm: prompt_template, is_terminal. Gives {{ID.response}}. Handle: out.
- decision_tree: categories (names), input. Handles: cat_0, cat_1, ...
- if_else: conditions [{variable (no braces), operator (equals, contains), value}]. Handles: if, else.
- loop: items (a list). Handles: iteration, complete. Gives {{loop.item}} inside and {{loop.results}} after.
- variable_transform: transformations [{operation (split, join, parse_json), source, output}]. Handle: out.
- flat_response: template. Ends the run.
The user's text is {{input.message}}. No cycles. Every path ends in a flat_response or an llm with is_terminal true.
Example, for "Decide if a comment is rude; warn or thank its author":
{"nodes":[{"id":"judge","type":"llm","config":{"prompt_template":"Is this rude? YES or NO: {{input.message}}"}},{"id":"gate","type":"if_else","config":{"conditions":[{"variable":"judge.response","operator":"contains","value":"YES"}]}},{"id":"warn","type":"llm","config":{"prompt_template":"Warn the author of: {{input.message}}","is_terminal":true}},{"id":"thank","type":"flat_response","config":{"template":"Thank you."}}],"edges":[{"source":"judge","target":"gate","sourceHandle":"out"},{"source":"gate","target":"warn","sourceHandle":"if"},{"source":"gate","target":"thank","sourceHandle":"else"}]}`;

const SITREP_PROMPT = `You write situation reports. Report only events that the sources state, each once, in order of time, with an exact quotation from the sources.
Reply with one line of JSON and nothing else: {"events":[{"what":"...","quote":"..."}],"summary":"..."}`;

const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

async function ask(system, user) {
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: user },
  ];
  const response = await fetch(`${options['base-url']}/chat/completions`, {
    dispatcher,
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${process.env.WEIR_API_KEY ?? 'none'}` },
    body: JSON.stringify({ model: options.model, messages, temperature: 0, max_tokens: 800 }),
  });
  if (!response.ok) throw new Error(`The server answered ${response.status}: ${await response.text()}`);
  const { choices, usage } = await response.json();
  const text = choices[0].message.content;
  return { text, artifact: jsonIn(text), usage, finish: choices[0].finish_reason };
}

function jsonIn(text) {
  try {
    return JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
  } catch {
    return null;
  }
}

await forEachCase('baseline', requests, ({ request }) => ask(WORKFLOW_PROMPT, `Write the workflow for: ${request}`));
await forEachCase('baseline', packs, ({ request, files }) =>
  ask(SITREP_PROMPT, `${files.map(({ name, text }) => `Source ${name}:\n${text}`).join('\n')}\nRequest: ${request}`),
);
