//! What a run stores of a provider.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderRecord {
    pub name: String,
    /// Its configuration, with anything that could hold a secret as a hash.
    pub settings: Map<String, Value>,
    pub version: Option<String>,
    pub simulated: bool,
}
