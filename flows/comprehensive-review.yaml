kind: dag
name: comprehensive-review
# Tasks that the engine adds, for files that the plan leaves out, are given this description as their job.
description: Review a project in depth for bugs, security flaws and other problems, giving the severity and the fix of each.
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to review
    default: .

tasks:
  - id: planner
    specialist: planner
    generates_tasks: true
    file_tree: true
    tools: []
    max_tokens: 6000
    mandate: |
      Plan a review of the source code of this project, in at most 16 tasks. A small project needs only one or two.
      Give each task one part of the code in "files". Name a folder rather than all the files in it, and put no
      file in two tasks. Choose security_sentinel for parts that handle outside input, logins or secrets, and
      principal_engineer for the rest.
      Each mandate asks for bugs and security flaws, with the file, the line, the severity and the fix of each.

  - id: design
    specialist: system_architect
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to six files: the entry points and the central modules. Read them with file_read.
      Report tangled dependencies, misplaced state and single points of failure.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: tests
    specialist: reviewer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to six files: tests, and the code that they cover. Read them with file_read.
      Report important behaviour without a test, and tests that cannot fail.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: documentation
    specialist: tech_writer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to three files: the README and the main guides. Read them with file_read.
      Report what a new user would find wrong, missing or unclear.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: compliance
    specialist: ethics_compliance_officer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to four files: the licence, the list of dependencies, and code that stores personal data. Read them with file_read.
      Report risks to privacy and conflicts between licences.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: challenge
    specialist: devils_advocate
    depends_on: [planner, design, tests, documentation, compliance]
    on_dependency_failure: continue
    tools: [file_read, file_grep]
    mandate: |
      Take the five most severe findings above. For each, read the lines that it cites with file_read.
      Answer with one line a finding: its file and line, then CONFIRMED, REFUTED or UNCLEAR, then the reason.

  - id: report
    specialist: synthesizer
    depends_on: [planner, design, tests, documentation, compliance, challenge]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Write the review from the findings above, in Markdown. Start with a summary of three sentences.
      Then give a section each to code, security, design, tests, documentation and compliance, listing the problems
      from the most severe down, each with its file and line and the fix.
      Mark the findings that the challenge confirmed, and move those that it refuted to a last section.
      Use only problems that the specialists reported.
    expected_output: A Markdown report with a summary and a section for each area
