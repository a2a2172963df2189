kind: iterative
name: security-scan
description: Read every file for security flaws, a batch at a time, and list the findings without duplicates.

parameters:
  target_dir:
    type: string
    description: The project to scan
    default: .

mandate: |
  Find security flaws: injection, path traversal, missing access checks, secrets in code, weak cryptography and
  unsafe deserialisation. Report only what the text of the file shows, and quote the faulty line as evidence.
scout_mode: exhaustive
max_items_per_round: 20
scout_specialist: scout
map_specialist: security_sentinel
reduce_specialist: analyst
