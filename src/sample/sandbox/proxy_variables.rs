//! Tells each kind of tool where the sandbox's proxy is, in the variables that it reads.

use crate::support::process::Environment;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::SocketAddr;

/// Java's build tools take their system properties from these. `JAVA_TOOL_OPTIONS` would reach every
/// Java program, but each would then print a line about it.
const JAVA_BUILD_TOOLS: [&str; 3] = ["MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"];

/// Replaces the user's proxy with the one on `port`. The `forwarded` addresses are reached without it.
pub fn point_at(port: u16, forwarded: &BTreeSet<SocketAddr>, environment: &mut Environment) {
    let proxy = format!("http://127.0.0.1:{port}");
    let mut direct = "localhost,127.0.0.1,::1,0.0.0.0".to_owned();
    for ip in forwarded.iter().map(SocketAddr::ip).collect::<BTreeSet<_>>() {
        direct += &format!(",{ip}");
    }
    for (name, value) in [("HTTP_PROXY", &proxy), ("HTTPS_PROXY", &proxy), ("NO_PROXY", &direct)] {
        environment.insert(name.into(), value.into());
        environment.insert(name.to_lowercase().into(), value.into());
    }
    environment.retain(|name, _| !name.eq_ignore_ascii_case("ALL_PROXY"));

    for name in ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
        environment.insert(name.into(), proxy.clone().into());
    }

    environment.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    // With that, Node.js 22 warns at every start. Older versions refuse the flag that silences one warning.
    environment.entry("NODE_NO_WARNINGS".into()).or_insert("1".into());

    let properties = format!(
        "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port}"
    );
    for name in JAVA_BUILD_TOOLS {
        add_options(environment, name, &properties);
    }
    // From version 3.9 on, Maven reads those properties only when it is told to.
    let maven = "-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true";
    add_options(environment, "MAVEN_OPTS", maven);
}

/// Adds options to the end of a variable, where they override those that it has.
pub fn add_options(environment: &mut Environment, name: &str, options: &str) {
    let value: &mut OsString = environment.entry(name.into()).or_default();
    if !value.is_empty() {
        value.push(" ");
    }
    value.push(options);
}
