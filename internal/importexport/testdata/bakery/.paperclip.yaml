schema: paperclip/v1
company:
  requireBoardApprovalForNewAgents: true
  budgetMonthlyCents: 50000
  timezone: Europe/Paris
  brandColor: "#aa7744"
  prices:
    - {model: local, inputCentsPerMillion: 1.5}
goals:
  rye: {title: Master rye, level: team, parent: sell-bread, owner: baker}
agents:
  baker:
    role: engineer
    budgetMonthlyCents: 2000
    permissions: {canCreateAgents: false}
    metadata: {shift: night, since: 2029-01-01}
    fallback: {providerAccount: spare}
    runtime:
      heartbeat:
        enabled: true
        intervalSec: 60
        lookForWork: true
        schedules:
          - {name: dawn, cronExpression: "0 4 * * *"}
    inputs:
      env:
        OVEN_TOKEN: {kind: secret, requirement: required}
projects:
  menu:
    status: planned
    targetDate: 2030-03-01
    goals: [rye]
    budgets:
      - {metric: total_tokens, amount: 1000000, warnPercent: 50}
tasks:
  print-menu:
    blockedBy: [price-list]
    stages:
      - {type: review, agents: [baker], board: true}
routines:
  stocktake:
    concurrencyPolicy: skip_if_active
    variables:
      - {name: shelf, defaultValue: top}
