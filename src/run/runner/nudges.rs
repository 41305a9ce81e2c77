//! Each arm's nudges.

use super::Providers;
use crate::model::config::ProviderKind;
use crate::model::instructions::{Arm, NUDGES_FILE};
use crate::model::pack::{Nudge, Trigger};
use crate::model::transcript::Placement;
use crate::statistics::Role;
use crate::support::text;
use crate::support::yaml::Source;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::HashMap;

pub struct Nudges(HashMap<Role, IndexMap<String, Nudge>>);

impl Nudges {
    /// Refuses a nudge that the provider cannot place.
    pub fn read(arms: &IndexMap<Role, Arm>, providers: &Providers) -> Result<Self> {
        let mut by_role = HashMap::new();
        for (role, arm) in arms {
            let Some(file) = arm.files.get(NUDGES_FILE) else { continue };
            let provider = providers.of(*role);
            let takes_any_placement = matches!(provider.config.kind, ProviderKind::Api(_));
            let source = Source {
                name: format!("{NUDGES_FILE} at {}", arm.origin.label),
                text: text::lossy(&file.bytes),
            };
            let nudges = Nudge::parse(&source)?;
            for (name, nudge) in &nudges {
                if !takes_any_placement
                    && nudge.place.unwrap_or(provider.config.nudges) != Placement::User
                {
                    let why = format!(
                        "{} can only be nudged in the user's turn; set `place: user`, or use an `api` provider",
                        provider.name
                    );
                    return Err(source.error(&[name, "place"], &why));
                }
            }
            by_role.insert(*role, nudges);
        }
        Ok(Self(by_role))
    }

    /// Each with its name. An ablation's arms have head's.
    pub fn of(&self, role: Role) -> Vec<(&str, &Nudge)> {
        let owner = if matches!(role, Role::Variant(_)) { Role::Head } else { role };
        self.0
            .get(&owner)
            .into_iter()
            .flatten()
            .map(|(name, nudge)| (name.as_str(), nudge))
            .collect()
    }

    pub fn need_a_judge(&self) -> bool {
        self.0
            .values()
            .flat_map(IndexMap::values)
            .any(|nudge| matches!(nudge.trigger, Trigger::Judge { .. }))
    }
}
