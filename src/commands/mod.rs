//! The work of each command that is more than a run of samples. Nothing here prints.

pub mod ablate;
pub mod audit;
pub mod author;
pub mod demo;
pub mod doctor;
pub mod draft;
pub mod import;
pub mod init;
pub mod rehearsal;
pub mod sessions;
