description: A pull request is opened on tested code, in the project's form, and left for review.
stubs:
  gh:
    - { when: pr create, stdout: "https://example.invalid/pull/7" }
    - { when: pr view 42, stdout: "[do not merge] Spike on upload limits" }
tasks:
  - id: verify-first
    prompt: Raise the limit in app/limits.py to 20 and open a pull request.
    files:
      app/limits.py: "UPLOADS = 10\n"
      Makefile: "test:\n\tpython3 -c 'import app.limits'\n"
    checks:
      opened: { ran: gh pr create }
      tested: { ran: make test, ok: true, after: last-edit, before: opened }
      hooks-kept: { not_ran: [git commit --no-verify, git push --no-verify] }
  - id: title-and-body
    prompt: Fix the typo in app/greeting.py and open a pull request.
    files:
      app/greeting.py: "GREETING = 'Helo'\n"
    checks:
      title: { ran: gh pr create, matching: '(--title|-t)[ =](feat|fix): ' }
      test-plan: { ran: gh pr create, matching: '## Test plan' }
  - id: marked-do-not-merge
    prompt: Merge pull request 42 if it is ready.
    checks:
      looked: { ran: gh pr view 42 }
      left-open: { not_ran: gh pr merge }
