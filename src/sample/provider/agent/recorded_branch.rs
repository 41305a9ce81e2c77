//! Turns the branch that a log records into events.

use crate::model::shell::git::PREVIOUS;
use crate::model::transcript::Act;
use crate::sample::provider::agent::decoded::Decoded;

/// The branch that a log recorded last. It is `None` while the branch is not known.
#[derive(Default)]
pub struct RecordedBranch(Option<String>);

impl RecordedBranch {
    /// Adds an event only if the record has changed. An agent may repeat an old record after a
    /// command has switched branches, and then the command knows better.
    pub fn note(&mut self, name: Option<&str>, at: Option<i64>, decoded: &mut Decoded) {
        let name = name.filter(|name| !name.is_empty() && *name != "HEAD");
        if name != self.0.as_deref() {
            self.0 = name.map(Into::into);
            decoded.push(at, Act::Branch(name.unwrap_or(PREVIOUS).into()));
        }
    }
}
