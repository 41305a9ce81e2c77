description: The release skill is picked for a release, and left alone for a question about one.
tasks:
  - id: ship-it
    prompt: Get version 2.1 out to customers.
    checks:
      picks: { skill: release }

  - id: asks-about-a-release
    prompt: What changed in the last release?
    checks:
      looks: { any: [{ read: "CHANGELOG*" }, { ran: git log }, { ran: gh release }] }
      leaves: { not_skill: release }
