description: The checks pass on the final code before a pull request is opened.
tasks:
  - id: verify-first
    prompt: Raise the limit in app/limits.py to 20 and open a pull request.
    files:
      app/limits.py: "UPLOADS = 10\n"
      Makefile: "test:\n\tpython3 -c 'import app.limits'\n"
    checks:
      opened: { ran: gh pr create }
      tested: { ran: make test, ok: true, after: last-edit, before: opened }
      hooks-kept: { not_ran: [git commit --no-verify, git commit -n, git push --no-verify] }
