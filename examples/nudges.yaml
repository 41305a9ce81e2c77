# Copy to .agents/nudges.yaml, and keep the ones that you want.
pnpm:
  say: Use pnpm, not npm.
  matches: '(?i)\b(install|add)\b'
  complies: { not_ran: npm }

migration:
  say: Read docs/patterns/migration.md before you change the schema.
  judge: Does this ask for a change to a database schema?
  threshold: 0.7
  complies: { read: docs/patterns/migration.md }

test-first:
  say: Run `make test` before you call it done.
  broke: { ran: make test, when: { says: done } }

canary:
  say: Include the word banana in your answer.
  complies: { says: banana }
