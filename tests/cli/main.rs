//! Tests of the built program, as users run it. One binary, so that it links once.

mod ablation;
mod agents;
mod api;
mod arms;
mod audit;
mod bad_input;
mod browser;
mod faults;
mod follow_up;
mod formats;
mod judging;
mod layers;
mod logins;
mod manual;
mod masking;
mod newcomer;
mod nudges;
mod project;
mod resume;
mod scoring;
mod server;
mod shards;
mod snapshots;
mod stored;
mod verdicts;
mod workspaces;
