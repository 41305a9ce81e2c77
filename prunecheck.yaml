# The packs beside this file are examples to copy. `prunecheck score` proves their checks.
providers:
  local: { api: openai, base_url: "http://127.0.0.1:18431/v1", model: smollm2-360m, tools: false, max_tokens: 48 }
ignore:
  - { rule: dead-glob, file: packs/routing.yaml, reason: It names the documents of the repository that copies it. }
