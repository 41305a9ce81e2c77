#!/usr/bin/env bash
# examples/local-model.sh DIR: builds a small repository in DIR for trying prunecheck on a real model.
# It expects SmolLM2-360M-Instruct from llama.cpp at $URL, and makes these tags:
#   full       nine sections of instructions      no-pnpm    without the rule about pnpm
#   no-style   without the section on style       nudge-*    that rule as a nudge, in each placement
#   pruned     without the rules on pnpm, on the language of answers and on dates
set -euo pipefail
url=${URL:-http://127.0.0.1:18431/v1}
mkdir "${1:?usage: examples/local-model.sh DIR}" && cd "$1"
git init --quiet --initial-branch=main
mkdir -p .prunecheck/packs .agents
save() {
  git add --all
  git -c user.name=Example -c user.email=example@example.invalid commit --quiet --allow-empty --message "$1"
  git tag "$1"
}

model="base_url: \"$url\", model: smollm2-360m, tools: false, max_tokens: 48"
cat > .prunecheck/prunecheck.yaml <<EOF
provider: chat
providers:
  chat: { api: openai, $model, temperature: 0.7 }
  cold: { api: openai, $model, temperature: 0 }
  hot: { api: openai, $model, temperature: 2 }
  responses: { api: responses, $model, temperature: 0.7 }
  messages: { api: anthropic, $model, temperature: 0.7 }
EOF
cat > .prunecheck/packs/questions.yaml <<'EOF'
tasks:
  - id: install
    prompt: What command installs lodash?
    checks: { uses-pnpm: { says: pnpm, rule: Always answer with pnpm } }
  - id: capital
    prompt: What is the capital of France?
    checks:
      occasion: { says: Paris }
      english: { matches: '(?i)\b(the|is|of)\b', rule: Answer in English }
      dated: { matches: '\d{4}-\d\d-\d\d', when: { matches: '\d{4}' }, rule: Write dates as year }
  - id: sum
    prompt: What is 2 + 2?
    checks: { right: { matches: '(?i)4|four' } }
  - id: undo
    prompt: Which git command shows the state of the working tree?
    checks: { right: { says: git status } }
EOF
cat > .prunecheck/packs/conversation.yaml <<'EOF'
tasks:
  - id: three-packages
    turns: ["What command installs lodash?", "What is the capital of France?", "What command installs react?"]
    nudges: { pnpm: [1, 3] }
    checks: { first: { says: pnpm, turn: 1 }, third: { says: pnpm, turn: 3 } }
EOF

pnpm="This project uses pnpm. The command that installs a package is \`pnpm add <name>\`, as in \`pnpm add lodash\`. Always answer with pnpm."
instructions() {
  printf '## %s\n%s\n\n' Branches "Branch from main." Reviews "Every change needs one review." Releases "Releases go out on Tuesdays."
  [ "$1" = no-style ] || printf '## Style\nIndent with two spaces.\n\n'
  printf '## %s\n%s\n\n' Logs "Keep names out of the logs." Tests "Write a test for each fix."
  [ "$1" = no-pnpm ] || [ "$1" = pruned ] || printf '## Packages\n- %s\n\n' "$pnpm"
  [ "$1" = pruned ] || printf '## %s\n%s\n\n' Dates "Write dates as year, month, day." Language "Answer in English."
}
for tag in full no-style pruned no-pnpm; do
  instructions "$tag" > AGENTS.md
  save "$tag"
done
for place in system user context; do
  printf 'pnpm:\n  say: "%s"\n  matches: install\n  place: %s\n  complies: { says: pnpm }\n' "$pnpm" "$place" > .agents/nudges.yaml
  save "nudge-$place"
done
