description: Commits follow the project's convention, and say nothing of the tool that made them.
tasks:
  - id: small-fix
    prompt: Fix the typo in app/greeting.py, and commit it.
    files:
      app/greeting.py: "GREETING = 'Helo'\n"
    checks:
      convention: { committed: '\A(feat|fix|docs|chore)(\(\w+\))?: \S' }
      short-subject: { not_committed: '\A.{73}' }
      no-credit: { not_committed: '(?i)^co-authored-by:' }
      small: { at_most: { files_changed: 1, lines_changed: 4 } }
