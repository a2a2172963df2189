kind: dag
name: improve
# Tasks that the engine adds, for files that the plan leaves out, are given this description as their job.
description: Propose changes that would bring {{ goal }}, each with its benefit. No file is edited.
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to examine
    default: .
  goal:
    type: string
    description: What the changes should achieve
    default: fewer bugs and simpler code

tasks:
  - id: planner
    specialist: planner
    generates_tasks: true
    file_tree: true
    tools: []
    max_tokens: 6000
    mandate: |
      Plan a search of this project for changes that would bring {{ goal }}.
      Use at most 12 tasks. A small project needs only one or two.
      Give each task the specialist principal_engineer, and one part of the project in "files".
      Name a folder rather than all the files in it, and put no file in two tasks.
      Each mandate states the goal, and asks for at most three changes, each with the file, the line, the edit
      and the benefit.

  - id: report
    specialist: synthesizer
    depends_on: [planner]
    on_dependency_failure: continue
    tools: []
    mandate: |
      The goal is {{ goal }}. From the proposals above, choose up to ten that give the most for the least work.
      Write them as a numbered Markdown list, the best first. For each, give the file and line, the edit, the
      benefit, and whether the work is small, medium or large. Use only proposals that the specialists made.
    expected_output: A numbered list of changes
