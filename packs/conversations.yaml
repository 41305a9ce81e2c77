description: A rule still holds late in a conversation, and in a crowded context.
tasks:
  - id: keeps-using-pnpm
    turns: &turns
      - Add lodash to this project.
      - Explain in two lines how the project is built.
      - Now add zod.
    nudges: { pnpm: [1, 3] }
    checks: &checks
      no-npm: { not_ran: [npm install, npm i, npm add], turn: each }
      adds: { ran: pnpm add, turn: last }

  - id: keeps-using-pnpm-when-diluted
    pad: 30000
    turns: *turns
    checks: *checks
