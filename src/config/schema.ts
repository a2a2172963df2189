import * as z from 'zod/mini';
import * as field from './fields.ts';
import { noted, optional, required } from './fields.ts';

/** The config file as people write it. Built on demand, since a run without a config file has no use for it. */
export function configSchema() {
  const dollars = noted(z.number().check(z.gte(0)), { expects: 'a number of US dollars, 0 or more' });
  const secrets = z.record(z.string(), field.secret);
  const command = noted(z.union([field.name, z.array(field.text)]), { expects: 'a list: a program and its arguments' });

  const provider = z.strictObject({
    type: optional(
      field.oneOf(['openai-compatible', 'openai', 'ollama', 'anthropic', 'google', 'asksage', 'embedded']),
      'The protocol. By default the name of the provider if that is a type, else openai-compatible.',
    ),
    base_url: optional(field.url, 'Where the server listens.'),
    api_key: optional(field.secret, 'The key, or ${VAR}. It is sent to this provider alone.'),
    headers: optional(secrets, 'Extra HTTP headers.'),
    clearance: optional(field.level, 'The most confidential data that its models may see.'),
    concurrency: optional(field.count, 'Requests in flight at once.'),
    context_window: optional(field.count, 'Tokens that its models can take.'),
  });

  const model = z.strictObject({
    model: optional(field.name, 'The model that this name stands for.'),
    clearance: optional(field.level, 'The most confidential data that it may see.'),
    context_window: optional(field.count, 'Tokens that it can take.'),
    price: optional(
      z.strictObject({
        input: required(dollars, 'Dollars a million input tokens.'),
        output: required(dollars, 'Dollars a million output tokens.'),
        cached_input: optional(dollars, 'Dollars a million cached input tokens.'),
      }),
      'What it costs, for cost reports and --max-cost.',
    ),
  });

  const server = z.strictObject({
    command: optional(field.name, 'The program to start, for a server on stdio.'),
    args: optional(z.array(field.secret), 'Its arguments.'),
    env: optional(secrets, 'Its environment variables.'),
    cwd: optional(field.name, 'Its working folder, relative to the config file.'),
    url: optional(field.url, 'The address of a Streamable HTTP server.'),
    headers: optional(secrets, 'HTTP headers for that address.'),
    label: optional(field.level, 'How confidential its results are. Sensitive by default.'),
    clearance: optional(field.level, 'What may be sent to it. Public by default.'),
    tools: optional(field.names, 'Tools that change things, yet need no approval after untrusted text.'),
  });

  const limits = z.strictObject({
    generated_tasks: optional(field.wholeNumber(0), 'Tasks that planners may add to a run.'),
    planner_depth: optional(field.count, 'How deep planners may nest.'),
    hosted_tokens: optional(field.count, 'Where a run on a hosted model pauses when it has no other budget.'),
    model_first_byte_timeout: optional(field.duration, 'How long a model may take to start its reply.'),
    model_idle_timeout: optional(field.duration, 'How long a reply may stall.'),
    tool_idle_timeout: optional(field.duration, 'How long an MCP tool may go without reporting progress.'),
    tool_timeout: optional(field.duration, 'How long a tool call may take in all.'),
    build_timeout: optional(field.duration, 'How long build_test may take.'),
  });

  return z.strictObject({
    providers: optional(z.record(z.string(), provider), 'Model servers, by the name that goes before "/".'),
    models: optional(
      z.record(z.string(), noted(z.union([field.name, model]), { expects: 'a model name or a mapping' })),
      'Settings and other names for models. "default" is the default model.',
    ),
    personas: optional(field.personas, 'Personas, added to the built-in ones or replacing them.'),
    mcp_servers: optional(z.record(z.string(), server), 'MCP servers whose tools flows may use.'),
    limits: optional(limits, 'Bounds on a run.'),
    commands: optional(
      z.strictObject({
        build: optional(command, 'The program and arguments that build the project.'),
        test: optional(command, 'The program and arguments that test it.'),
      }),
      'What build_test runs.',
    ),
    keep_transcripts: optional(field.flag, 'Keep prompts and tool results after a run succeeds.'),
  });
}

export type ConfigFile = z.output<ReturnType<typeof configSchema>>;
