kind: dag
name: review-lite
description: A quick review with no planner. Three specialists each read the few files that they judge most important.
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to review
    default: .

tasks:
  - id: correctness
    specialist: principal_engineer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to six files: those that hold the main logic. Read them with file_read.
      Report bugs, unhandled failures and needless complexity.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: security
    specialist: security_sentinel
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to six files: those that handle outside input, logins or secrets. Read them with file_read.
      Report security flaws, each with its severity.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: documentation
    specialist: tech_writer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to three files: the README and the main guides. Read them with file_read.
      Report what a new user would find wrong, missing or unclear.
      For each problem give the file, the line and the fix. Speak only of files that you read.

  - id: report
    specialist: synthesizer
    depends_on: [correctness, security, documentation]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Merge the reviews above into one short Markdown report.
      Start with two sentences on the state of the project, and say that only a sample of its files was read.
      Then list the problems, the most severe first, each with its file and line and the fix.
      Use only problems that the specialists reported.
    expected_output: A Markdown report with a summary and a list of problems
