kind: dag
name: deep-research
description: Answer a question from several angles, challenge the claims, and cite sources. It reads the workspace, or searches through an MCP server.

parameters:
  question:
    type: string
    description: What to find out
  angles:
    type: integer
    description: The most lines of inquiry
    default: 4
  search_server:
    type: string
    description: An MCP server from the config to search with, in place of the workspace
    default: ""

tasks:
  - id: split
    specialist: analyst
    tools: []
    mandate: |
      Split this question into at most {{ angles }} narrower questions that can be researched apart and that
      together answer it: {{ question }}
    output_schema:
      type: object
      properties:
        questions:
          type: array
          items: { type: string }
          minItems: 1
          maxItems: {{ angles }}
      required: [questions]
      additionalProperties: false

  - id: read
    specialist: researcher
    depends_on: [split]
    when: params.search_server == ""
    for_each: tasks.split.output.questions
    mandate: |
      Look for the answer in the workspace: find passages with file_grep, and read them with file_read.
      List each fact with the file that it came from. Mark as unverified what you only recall.
      The question: {{ item }}

  # This task has no file tools, so nothing private can end up in a search.
  - id: search
    specialist: researcher
    depends_on: [split]
    when: params.search_server != ""
    for_each: tasks.split.output.questions
    mcp_servers: ["{{ search_server }}"]
    operations: []
    mandate: |
      Look for the answer with your search tools.
      List each fact with the source that it came from. Mark as unverified what you only recall.
      The question: {{ item }}

  - id: challenge
    specialist: devils_advocate
    depends_on: [read, search]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Go through the main claims above. For each, say in one line whether it is SUPPORTED by a named source,
      DISPUTED by another claim, or UNVERIFIED, and why.

  - id: report
    specialist: synthesizer
    depends_on: [read, search, challenge]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Answer this question in Markdown, from the research above: {{ question }}
      Give the answer first. Then give the supported claims, each with its source, and then what is disputed or
      unverified. Cite only sources that the researchers named.
    expected_output: A Markdown answer with sources and open points
