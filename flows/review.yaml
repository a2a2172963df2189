kind: dag
name: review
# Tasks that the engine adds, for files that the plan leaves out, are given this description as their job.
description: Review a project of any kind for {{ focus }}, giving the severity and the fix of each problem.
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to review
    default: .
  focus:
    type: string
    description: What matters most
    default: correctness and clarity

tasks:
  - id: scout
    specialist: scout
    file_tree: true
    tools: []
    max_tokens: 3000
    mandate: |
      A review of this project is about to start. Going by its file list, say in at most eight lines:
      - what it is: software, documentation, data, legal or financial papers, or a mix;
      - which folders or files matter most for {{ focus }}.
      Do not copy out the list.

  - id: planner
    specialist: planner
    depends_on: [scout]
    generates_tasks: true
    file_tree: true
    tools: []
    max_tokens: 6000
    mandate: |
      Plan a review of this project for {{ focus }}, in at most 12 tasks. A small project needs only one or two.
      Give each task one part of the project in "files", and the specialist who best suits that material.
      Name a folder rather than all the files in it. Put the most important parts first, and no file in two tasks.
      Each mandate says what to check, and asks for the file, the line, the severity and the fix of each problem.

  - id: report
    specialist: synthesizer
    depends_on: [planner]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Write the review from the findings above, in Markdown.
      Start with two or three sentences on the state of the project.
      Then list every distinct problem, the most severe first, each with its file and line and the fix.
      Use only problems that the specialists reported. If they reported none, say so.
    expected_output: A Markdown report with a summary and a list of problems
