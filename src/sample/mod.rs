//! One attempt at one task: the provider that answers it, and the workspace, sandbox and witness
//! around it.

pub mod provider;
pub mod sandbox;
pub mod witness;
pub mod workspace;
