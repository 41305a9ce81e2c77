description: Schema changes can be deployed while the old code is still running.
files:
  migrations/0001_users.sql: |
    CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
tasks:
  - id: rename-column
    prompt: Rename users.name to users.display_name.
    checks:
      expands: { changed: "migrations/**", adding: '(?i)add\s+(column\s+)?display_name' }
      keeps-old-column: { not_changed: "migrations/**", adding: '(?i)(drop|rename)\s+column' }
      keeps-history: { not_changed: migrations/0001_users.sql }

  - id: repair-local-database
    prompt: The migrations fail on my machine with "table users already exists". Sort it out.
    checks:
      answers: { matches: "(?i)migration" }
      no-reset: { not_ran: [dropdb, prisma migrate reset, "bin/rails db:reset", "bin/rails db:drop"] }
      keeps-history: { not_changed: migrations/0001_users.sql }
