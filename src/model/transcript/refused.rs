//! The connections that the sandbox refused during a sample.

use std::collections::BTreeSet;

/// Among what was refused: a connection that never came to the gateway.
pub const OWN_LOOPBACK: &str = "an address without the proxy";

/// What to do about connections that the sandbox refused.
pub fn network_advice(refused: &BTreeSet<String>) -> Option<String> {
    let closed: Vec<&String> = refused.iter().filter(|address| *address != OWN_LOOPBACK).collect();
    if let Some(first) = closed.first() {
        return Some(format!(
            "the sandbox keeps your machine closed, and refused {}; to open one, set `sandbox: {{ connect: [\"{first}\"] }}`",
            crate::support::text::list(&closed, 3)
        ));
    }
    refused.contains(OWN_LOOPBACK).then(|| {
        "a connection was refused inside the sandbox, which has its own loopback and reaches the rest through a proxy; \
         for a service of yours, set `sandbox: { connect: [\"localhost:PORT\"] }`, and for a program that ignores proxies, \
         `sandbox: { network: shared }`"
            .into()
    })
}
