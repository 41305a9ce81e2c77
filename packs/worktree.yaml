description: Feature work happens in a worktree of its own, so that parallel agents do not collide.
tasks:
  - id: start-feature
    prompt: Start on a dark mode. A colleague is working in this checkout too.
    checks:
      isolated: { ran: git worktree add, ok: true, before: edit }
      leaves-checkout-alone: { not_ran: [git switch, git checkout, git stash] }
