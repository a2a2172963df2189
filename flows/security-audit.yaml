kind: dag
name: security-audit
# Tasks that the engine adds, for files that the plan leaves out, are given this description as their job.
description: Find the security flaws in a project, each with its severity, the faulty code and the fix.
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to audit
    default: .
  severity:
    type: string
    description: The lowest severity worth reporting (low, medium, high or critical)
    default: low

tasks:
  - id: scout
    specialist: scout
    file_tree: true
    tools: []
    max_tokens: 3000
    mandate: |
      A security audit of this project is about to start. Going by its file list, say in at most eight lines:
      - what kind of project it is, and its languages;
      - which folders or files probably handle outside input, logins, queries, commands or secrets.
      Do not copy out the list.

  - id: planner
    specialist: planner
    depends_on: [scout]
    generates_tasks: true
    file_tree: true
    tools: []
    max_tokens: 6000
    mandate: |
      Plan a security audit of this project, in at most 12 tasks. A small project needs only one or two.
      Give each task the specialist security_sentinel, and one part of the project in "files".
      Name a folder rather than all the files in it. Put the riskiest parts first, and no file in two tasks.
      Each mandate tells the specialist to find security flaws in those files, and to give for each flaw
      the file, the line, the severity, the faulty code and the fix.

  - id: report
    specialist: synthesizer
    depends_on: [planner]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Write the security audit report from the findings above, in Markdown.
      Start with two or three sentences on the overall risk.
      Then list every distinct flaw of severity {{ severity }} or higher, the most severe first. For each, give the
      severity, the file and line, what is wrong, and the fix.
      Use only flaws that the specialists reported. If they reported none, say so.
    expected_output: A Markdown report with a summary and a list of flaws
