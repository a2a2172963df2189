kind: dag
name: self-improve
description: Find a few small bugs, fix them in place, and run the tests. For a branch with only tested fixes, use "weir improve".
coverage: true

parameters:
  target_dir:
    type: string
    description: The project to change
  fixes:
    type: integer
    description: The most fixes to make
    default: 3

tasks:
  - id: audit
    specialist: principal_engineer
    file_tree: true
    tools: [file_read, file_grep]
    mandate: |
      From the file list, choose up to eight source files that hold the main logic. Read them with file_read.
      Report up to {{ fixes }} bugs that can each be fixed by changing a few lines of one file.
      For each, give the file, the faulty lines exactly as they are written, what goes wrong, and the fix.
      If you find none, say so.

  - id: planner
    specialist: planner
    depends_on: [audit]
    generates_tasks: true
    grants: [write]
    tools: []
    mandate: |
      Turn the bugs above into at most {{ fixes }} tasks, one for each file to change. With no bugs, plan no tasks.
      Give each task the specialist software_developer and the operations read, search and write.
      Each mandate names the file, quotes the faulty lines, and says to fix them with file_edit and to leave the
      tests as they are.

  - id: test
    specialist: assessor
    depends_on: [planner]
    on_dependency_failure: continue
    operations: [build]
    tools: [build_test]
    mandate: |
      Call build_test with the command "test". Say whether it passed, and quote each failure.

  - id: report
    specialist: summarizer
    depends_on: [audit, planner, test]
    on_dependency_failure: continue
    tools: []
    mandate: |
      Write a short Markdown report: the bugs found, the files changed, the bugs left, and the result of the tests.
      If the tests failed or did not run, say that first, and that the edits are still in place.
    expected_output: A Markdown report of the changes and the test result
