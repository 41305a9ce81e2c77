//! Takes secrets and this machine's paths out of a transcript.

use super::{Ending, Transcript};
use crate::support::redact::Redactor;

impl Transcript {
    /// Cleans only what came from the agent, since a key's text may also occur in a field's name.
    pub fn redact(&mut self, redactor: &Redactor) -> serde_json::Result<()> {
        for event in &mut self.events {
            redactor.clean(event)?;
        }
        if let Ending::Error(fault) = &mut self.ending {
            redactor.clean(&mut fault.message)?;
        }
        redactor.clean(&mut self.changes)?;
        redactor.clean(&mut self.writes)?;
        redactor.clean(&mut self.stubbed)?;
        redactor.clean(&mut self.git)?;
        redactor.clean(&mut self.refused)?;
        redactor.clean(&mut self.hidden)?;
        let mut resolved: Vec<_> = std::mem::take(&mut self.resolved).into_iter().collect();
        redactor.clean(&mut resolved)?;
        self.resolved = resolved.into_iter().collect();
        Ok(())
    }
}
