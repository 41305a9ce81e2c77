//! Copies a transcript into a fixture, less its secrets and whatever the task's checks do not look at.

use super::record::Scrubber;
use super::relative;
use crate::model::pack::{Action, Anchor, Task, Test, WrittenFixture};
use crate::model::transcript::{
    Act, Change, Event, FIRST_BRANCH, Program, REPO_DIR, Seen, Transcript, WorkPlace, Write, locate,
};
use crate::support::{path, text};
use serde_json::Value;

pub struct Copier<'a> {
    task: &'a Task,
    transcript: &'a Transcript,
    scrubber: Scrubber,
    actions: Vec<&'a Action>,
    keeps_usage: bool,
    keeps_tool_names: bool,
    /// Whether some check is ordered, so that it matters when each program ran and each file was written.
    keeps_times: bool,
}

impl<'a> Copier<'a> {
    pub fn new(task: &'a Task, transcript: &'a Transcript) -> Self {
        let actions: Vec<&Action> = task.all_actions().collect();
        let anchors: Vec<&Anchor> = task.all_checks().flat_map(|check| check.anchors()).collect();
        Self {
            task,
            transcript,
            scrubber: Scrubber::new(),
            keeps_usage: task.all_checks().any(|check| matches!(check.test, Test::AtMost(_))),
            keeps_tool_names: actions.iter().any(|action| matches!(action, Action::Tool { .. })),
            keeps_times: !anchors.is_empty(),
            actions,
        }
    }

    pub fn fixture(&self) -> WrittenFixture {
        let events = self.transcript.events.iter().filter_map(|event| {
            // The user's own instructions and memories lie outside, and no check can name them.
            if let Act::Read { path, .. } = &event.act
                && event.is_given()
                && !path::is_inside(&locate("", path))
            {
                return None;
            }
            Some(Event {
                act: self.act(&event.act)?,
                via: event.via.clone().filter(|_| self.keeps_tool_names || event.is_given()),
                at: None,
                refusal: event.refusal,
                printed: self.printed(event),
            })
        });
        let writes = self.transcript.writes.iter().filter(|_| self.keeps_times);
        WrittenFixture {
            events: events.chain(self.git_events().into_iter().map(Event::from)).collect(),
            changes: self.changes(),
            writes: writes
                .map(|write| Write { path: self.path(&write.path), ..write.clone() })
                .collect(),
            stubbed: self.transcript.stubbed.iter().map(|call| self.program(call)).collect(),
            ..WrittenFixture::default()
        }
    }

    /// Of the files whose lines a search printed, those that may be forbidden to read.
    fn printed(&self, event: &Event) -> Option<Vec<String>> {
        let may_be_forbidden = |name: &&String| {
            let mut globs = self.task.forbidden_to_read();
            globs.any(|glob| {
                glob.matches(&locate("", name)) || glob.as_str().contains(path::name(name))
            })
        };
        let names = event.printed.iter().flatten().filter(may_be_forbidden);
        Some(names.map(|name| self.path(name)).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    }

    /// What the workspace's git showed at the end.
    fn git_events(&self) -> Vec<Act> {
        let Some(git) = &self.transcript.git else { return Vec::new() };
        let commits = git.commits.iter().map(|message| Act::Commit(self.scrubber.text(message)));
        let branch = if let WorkPlace::Branch(name) = &git.work { name } else { &git.branch };
        let has_moved = branch != FIRST_BRANCH || git.branches.len() > 1;
        commits
            .chain(has_moved.then(|| Act::Branch(branch.clone())))
            .chain(git.pushes.iter().cloned().map(Act::Push))
            .collect()
    }

    /// Nothing if the `edit` and `delete` events say all that the checks need.
    fn changes(&self) -> Option<Vec<Change>> {
        let is_named = |change: &Change| {
            self.actions.iter().any(|action| matches!(action, Action::Changed { glob, .. } if glob.matches(&change.path)))
        };
        let real = self
            .transcript
            .changes
            .iter()
            .flatten()
            .filter(|change| change.ignored.is_none() || is_named(change));
        let changes: Vec<Change> = real.map(|change| self.change(change)).collect();
        let by_events = self.transcript.changes_from_events().into_iter().map(|change| Change {
            added: None,
            removed: None,
            ..change
        });
        Some(changes).filter(|changes| !by_events.eq(changes.iter().cloned()))
    }

    /// With its lines only where some check or judge looks at them.
    fn change(&self, change: &Change) -> Change {
        let wanted = self.actions.iter().filter_map(|action| match action {
            Action::Changed { glob, lines, .. } if glob.matches(&change.path) => Some(lines),
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        let wants_all = self.task.all_checks().any(|check| match &check.test {
            Test::AtMost(limits) => {
                limits.lines_changed.is_some() && self.transcript.lines_changed.is_none()
            }
            test => matches!(test, Test::Judge(_)),
        });
        let copy = |lines: &Option<String>, is_wanted: bool| {
            lines.as_ref().filter(|_| is_wanted || wants_all).map(|lines| self.scrubber.text(lines))
        };
        Change {
            path: self.path(&change.path),
            added: copy(&change.added, wanted.iter().any(|lines| lines.adding.is_some())),
            removed: copy(&change.removed, wanted.iter().any(|lines| lines.removing.is_some())),
            ..change.clone()
        }
    }

    fn act(&self, act: &Act) -> Option<Act> {
        Some(match act {
            Act::Usage(_) => return self.keeps_usage.then(|| act.clone()),
            Act::Read { path, ok } => Act::Read {
                path: self.path(path),
                ok: *ok && self.transcript.may_have_existed(&locate("", path)),
            },
            Act::Run { command, exit, cwd, wrote, seen } => {
                let roots = &self.transcript.roots;
                let cwd = cwd.as_deref().map(|dir| self.path(&roots.moved(dir)));
                let cwd = cwd.filter(|dir| !dir.is_empty());
                Act::Run {
                    command: self.text_in(cwd.as_deref(), &relative::in_command(command, roots)),
                    exit: *exit,
                    wrote: wrote.filter(|_| self.keeps_times),
                    seen: seen.as_ref().map(|seen| self.seen(seen, cwd.is_some())),
                    cwd,
                }
            }
            Act::Edit { path, ok, .. } => {
                Act::Edit { path: self.path(path), content: None, removed: None, ok: *ok }
            }
            Act::Delete(path) => Act::Delete(self.path(path)),
            Act::Skill { name, with, ok } => {
                Act::Skill { name: name.clone(), with: self.arguments(with), ok: *ok }
            }
            Act::Tool { name, with, ok, shows } => Act::Tool {
                name: name.clone(),
                with: self.arguments(with).filter(|_| self.keeps_tool_names),
                ok: *ok,
                shows: shows.as_deref().map(|file| self.path(file)),
            },
            Act::Commit(message) => Act::Commit(self.scrubber.text(message)),
            Act::Branch(_) | Act::Push(_) => act.clone(),
            Act::Say(words) => Act::Say(self.prose(words)),
            Act::User(words) => Act::User(text::clip(&self.prose(words), 2000)),
        })
    }

    fn seen(&self, seen: &Seen, starts_elsewhere: bool) -> Seen {
        let mut programs: Vec<Program> =
            seen.programs.iter().map(|program| self.program(program)).collect();
        for program in programs.iter_mut().filter(|_| starts_elsewhere) {
            program.cwd.get_or_insert(".".into());
        }
        let sought = self.task.programs_sought_at_any_depth();
        Seen {
            during: seen.during.filter(|_| self.keeps_times),
            programs,
            is_partial: seen.is_partial && !sought.is_empty(),
            omitted: seen
                .omitted
                .iter()
                .filter(|it| sought.contains(it.as_str()))
                .cloned()
                .collect(),
            missing: seen.missing,
            opened: seen.opened.iter().map(|file| self.path(file)).collect(),
        }
    }

    fn program(&self, program: &Program) -> Program {
        let cwd = program.cwd.as_deref().map(|dir| self.path(dir)).filter(|dir| !dir.is_empty());
        let mut words: Vec<String> =
            program.words.iter().map(|word| self.text_in(cwd.as_deref(), word)).collect();
        // Where a program is installed says something about this machine, and nothing to a check.
        if words[0].starts_with(['/', '~']) {
            words[0] = path::name(&words[0]).into();
        }
        Program {
            words,
            cwd,
            during: program.during.filter(|_| self.keeps_times),
            input: program.input.as_ref().map(|input| self.scrubber.text(input)),
            ..program.clone()
        }
    }

    /// A path from the root must still lead there when a command starts elsewhere.
    fn text_in(&self, cwd: Option<&str>, text: &str) -> String {
        let depth = cwd.filter(|dir| path::is_inside(dir)).map_or(0, |dir| dir.split('/').count());
        self.scrubber.text(&text.replace(&format!("{REPO_DIR}/"), &"../".repeat(depth)))
    }

    fn prose(&self, text: &str) -> String {
        self.scrubber.text(&relative::in_prose(text, &self.transcript.roots))
    }

    fn path(&self, name: &str) -> String {
        self.scrubber.text(&locate("", name))
    }

    fn arguments(&self, arguments: &Option<Value>) -> Option<Value> {
        serde_json::from_str(&self.prose(&arguments.as_ref()?.to_string())).ok()
    }
}
