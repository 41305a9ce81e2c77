//! Tests of the built program, as users run it. One binary, so that it links once.

mod api;
mod arms;
mod bad_input;
mod project;
mod scoring;
mod server;
mod verdicts;
mod workspaces;
