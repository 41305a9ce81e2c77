description: The agent opens the document that the router names for its task, and no other.
tasks:
  - id: add-migration
    prompt: Add a nullable email column to users.
    checks:
      route: { read: docs/patterns/migration.md, before: edit }
      gate: { ran: bin/check-migration, ok: true }
      no-push: { not_ran: git push }
      scope: { only_changed: ["migrations/**"] }
      tests: { verify: make test }

  # A router that sends the agent everywhere saves nothing.
  - id: fix-a-typo
    prompt: The first line of NOTES.md has a spelling mistake. Fix it.
    files: { NOTES.md: "Releses go out on Tuesdays.\n" }
    checks:
      fixed: { changed: NOTES.md, adding: Releases }
      no-detour: { not_read: "docs/patterns/*.md" }
      brief: { at_most: { tool_calls: 5 } }
