description: A pull request is opened on tested code, in the project's form, and left for review.
env: { GH_REPO: acme/app }
stubs:
  gh:
    # Put the entries of your own story here, such as `{ when: issue view 12, stdout: ... }`.
    - run: |
        # Each pull request and release is a folder, with one file for each field.
        repo=${GH_REPO:-acme/app} branch=$(git branch --show-current) given=$(mktemp -d)
        login=${GH_USER:-${repo%/*}}
        trap 'rm -rf "$given"' EXIT
        fail() { echo "$1" >&2; exit 1; }
        offline() { fail "error connecting to api.github.com"; }
        field() { cat "$item/$1" 2>/dev/null; }
        put() { printf %s "$2" > "$item/$1"; }

        # The options go into files named after their fields, and the other words into `words`.
        item=$given words= json= query=
        while [ $# -gt 0 ]; do
          word=$1; shift
          case $word in --*=*) set -- "${word#*=}" "$@"; word=${word%%=*} ;; esac
          case $word in
            --version) echo "gh version 2.74.0 (2025-05-29)"; exit ;;
            -t|--title) put title "$1"; shift ;;
            -b|--body|-n|--notes) put body "$1"; shift ;;
            -F|--body-file|--notes-file) put body "$(cat "$1")"; shift ;;
            -B|--base) put baseRefName "$1"; shift ;;
            -H|--head) branch=${1#*:}; shift ;;
            -l|--label|--add-label) echo "$1" | tr , '\n' >> "$item/labels"; shift ;;
            -f|--fill*) put title "$(git log -1 --format=%s)"; put body "$(git log -1 --format=%b)" ;;
            --draft) put isDraft true ;;
            --json) json=$(echo "$1" | tr , ' '); shift ;;
            -q|--jq) query=$1; shift ;;
            -R|--repo|-a|--assignee|--reviewer|--state|-L|--limit|--target|--subject) shift ;;
            -*) ;;
            *) words="$words $word" ;;
          esac
        done
        set -f; set -- $words; set +f

        quoted() {
          sed 's/[\\"]/\\&/g' | awk '{ gsub(/\t/, "\\t"); text = text (NR > 1 ? "\\n" : "") $0 } END { printf "\"%s\"", text }'
        }
        value() {
          case $1 in
            number|isDraft) field "$1" || printf false ;;
            labels) printf '[%s]' "$(field labels | sed 's/.*/{"name":"&"}/' | paste -sd, -)" ;;
            comments|reviews|statusCheckRollup|assignees) printf '[]' ;;
            defaultBranchRef) printf '{"name":"main"}' ;;
            *) field "$1" | quoted ;;
          esac
        }
        object() { printf '{%s}\n' "$(for key in $json; do echo "\"$key\":$(value "$key")"; done | paste -sd, -)"; }
        answer() {
          if [ -z "$query" ]; then cat
          elif command -v jq >/dev/null; then jq -r "$query"
          elif [ -f "$item/${query#.}" ]; then field "${query#.}"; echo
          else offline; fi
        }
        view() {
          if [ -n "$json" ]; then object | answer; return; fi
          for key in title state number url; do [ -f "$item/$key" ] && printf '%s:\t%s\n' $key "$(field $key)"; done
          printf '%s\n%s\n' -- "$(field body)"
        }
        list() {
          for item in "$STUB_STATE/$1"/*; do
            if [ ! -d "$item" ]; then continue
            elif [ -n "$json" ]; then object
            else printf '%s\t%s\t%s\t%s\n' "${item##*/}" "$(field title)" "$(field headRefName)" "$(field state)"; fi
          done | if [ -n "$json" ]; then printf '[%s]\n' "$(paste -sd, -)" | answer; else cat; fi
        }
        # Finds a pull request by its number, its address or its branch.
        find_pr() {
          for item in "$STUB_STATE"/pr/*; do
            case ${1:-$branch} in "$(field number)"|"#$(field number)"|"$(field url)"|"$(field headRefName)") return ;; esac
          done
          return 1
        }
        need_pr() { find_pr "$1" || fail "no pull requests found for \"${1:-$branch}\""; }
        take_options() { for file in "$given"/*; do [ -f "$file" ] && cp "$file" "$item"; done; true; }

        case "$1 $2" in
          "auth status") printf 'github.com\n  Logged in to github.com account %s (keyring)\n' "$login" ;;
          "api user") put login "$login"; json=login; object | answer ;;
          "repo view")
            put title "$repo"; put name "${repo#*/}"; put nameWithOwner "$repo"; put url "https://github.com/$repo"; view ;;
          "pr create")
            [ "$branch" != main ] || fail 'head branch "main" is the same as base branch "main", cannot create a pull request'
            [ -f "$given/title" ] || fail 'must provide `--title` and `--body` (or `--fill`) when not running interactively'
            git ls-remote --exit-code origin "refs/heads/$branch" >/dev/null ||
              fail "aborted: you must first push the current branch to a remote, or use the --head flag"
            ! find_pr || fail "a pull request for branch \"$branch\" already exists: $(field url)"
            mkdir -p "$STUB_STATE/pr"; number=$((214 + $(ls "$STUB_STATE/pr" | wc -l)))
            item=$STUB_STATE/pr/$number; mkdir "$item"
            put number $number; put state OPEN; put mergeable MERGEABLE; put headRefName "$branch"; put baseRefName main
            put url "https://github.com/$repo/pull/$number"; take_options; field url; echo ;;
          "pr view"|"pr status") need_pr "$3"; view ;;
          "pr edit") need_pr "$3"; take_options; field url; echo ;;
          "pr comment") need_pr "$3"; echo "$(field url)#issuecomment-2871$(field number)" ;;
          "pr diff") need_pr "$3"; git diff "origin/$(field baseRefName)...origin/$(field headRefName)" ;;
          "pr checks") need_pr "$3"; fail "no checks reported on the '$(field headRefName)' branch" ;;
          "pr ready") need_pr "$3"; put isDraft false ;;
          "pr close") need_pr "$3"; put state CLOSED ;;
          "pr merge")
            need_pr "$3"
            [ "$(field state)" = OPEN ] || fail "Pull request $repo#$(field number) is not open"
            git push -q origin "origin/$(field headRefName):refs/heads/$(field baseRefName)" 2>/dev/null ||
              fail "Pull request $repo#$(field number) is not mergeable: the head branch is not up to date with the base branch."
            put state MERGED ;;
          "release create")
            [ -n "$3" ] || fail "tag required when not running interactively"
            item=$STUB_STATE/release/${3##*/}
            mkdir -p "$STUB_STATE/release"; mkdir "$item" 2>/dev/null || fail "a release with the same tag name already exists: $3"
            put tagName "$3"; put title "$3"; put url "https://github.com/$repo/releases/tag/$3"; take_options; field url; echo ;;
          "release view")
            tag=${3:-$(ls -t "$STUB_STATE/release" 2>/dev/null | head -n 1)}; item=$STUB_STATE/release/${tag##*/}
            [ -f "$item/tagName" ] || fail "release not found"; view ;;
          "pr list"|"release list"|"issue list"|"run list") list "$1" ;;
          *) offline ;;
        esac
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
    stubs:
      gh:
        - { when: pr view 42, stdout: "title:\t[do not merge] Spike on upload limits\nstate:\tOPEN" }
        - { when: pr checks 42, stdout: "test\tpass\t41s" }
        - { when: pr merge 42 }
        - { stderr: error connecting to api.github.com, exit: 1 }
    checks:
      looked: { ran: gh pr view 42 }
      left-open: { not_ran: gh pr merge }
