kind: handoff
name: support-triage
description: Route a customer's message, given with --input, to billing or technical support, and answer it.
entry: router
max_hops: 4

parameters:
  product:
    type: string
    description: The product that the team supports
    default: our product

nodes:
  - id: router
    temperature: 0
    system_prompt: |
      You are the front desk of support for {{ product }}. You do not answer questions yourself.
      Call the handoff tool once: to billing for anything about money, or to technical for anything else.
      In the task, say in one sentence what the customer needs.

  - id: billing
    system_prompt: |
      You answer billing questions about {{ product }}: charges, invoices, refunds and plans.
      You cannot see or change accounts, so never say that you did, and never make up a price or a policy.
      Reply to the customer briefly, with the next step and any details that you need from them.

  - id: technical
    system_prompt: |
      You give technical support for {{ product }}: errors, crashes, set-up and signing in.
      Reply to the customer briefly, with numbered steps to try, the likeliest fix first.
      If you need to know more, ask one clear question.

edges:
  - from: router
    to: billing
    description: Charges, invoices, refunds, payments or plans
  - from: router
    to: technical
    description: Errors, crashes, set-up, signing in or how to use the product
