//! Tests of the built program, as users run it. One binary, so that it links once.

mod agents;
mod api;
mod arms;
mod bad_input;
mod follow_up;
mod project;
mod resume;
mod scoring;
mod server;
mod verdicts;
mod workspaces;
