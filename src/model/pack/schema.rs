//! JSON Schemas of the files that users write, made from the types that read them.

use super::{WrittenFixture, WrittenNudge, WrittenPack};
use crate::model::config::Config;
use schemars::generate::SchemaSettings;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Schema {
    Config,
    Pack,
    Fixture,
    Nudges,
}

impl Schema {
    pub const ALL: [Self; 4] = [Self::Config, Self::Pack, Self::Fixture, Self::Nudges];

    pub fn name(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::Pack => "pack",
            Self::Fixture => "fixture",
            Self::Nudges => "nudges",
        }
    }

    /// Draft 7 is what editors' YAML support reads.
    pub fn schema(self) -> serde_json::Result<String> {
        let generator = SchemaSettings::draft07().into_generator();
        let schema = match self {
            Self::Config => generator.into_root_schema_for::<Config>(),
            Self::Pack => generator.into_root_schema_for::<WrittenPack>(),
            Self::Fixture => generator.into_root_schema_for::<WrittenFixture>(),
            Self::Nudges => {
                generator.into_root_schema_for::<indexmap::IndexMap<String, WrittenNudge>>()
            }
        };
        Ok(serde_json::to_string_pretty(&schema)? + "\n")
    }
}
