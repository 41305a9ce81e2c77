//! macOS: a `sandbox-exec` profile that denies by default. Later rules win, and paths are parameters.
//!
//! macOS has no network namespaces. So a sample may use loopback, less the ports on which the user's own
//! programs were listening when the run began.

use super::{Access, Address, Place, Sandbox, toolchains};
use crate::model::config::Network;
use crate::support::process::Launch;
use crate::support::text;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

const FIXED_RULES: &str = include_str!("seatbelt.sb");

/// The last names are those that check certificates. The keychains' files stay closed.
const NETWORK_RULES: &str = r#"
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow file-read* (literal "/private/var/run/resolv.conf"))
(allow mach-lookup
  (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent"))
"#;

#[derive(Debug)]
pub struct Seatbelt {
    users_ports: BTreeSet<u16>,
    /// Apple's `git`, `make` and `clang` keep a cache here, whatever TMPDIR says.
    darwin_temp: PathBuf,
}

impl Seatbelt {
    pub fn on_this_machine() -> Result<Self> {
        let ask = |program: &str, arguments: &[&str]| {
            let output = Command::new(program).args(arguments).output();
            output
                .map(|output| text::lossy(&output.stdout))
                .with_context(|| format!("cannot start {program}"))
        };
        Ok(Self {
            users_ports: listening_ports(&ask("/usr/sbin/netstat", &["-an", "-p", "tcp"])?),
            darwin_temp: ask("/usr/bin/getconf", &["DARWIN_USER_TEMP_DIR"])?.trim().into(),
        })
    }

    pub fn confine(
        &self,
        sandbox: &Sandbox,
        mut launch: Launch,
        place: &Place,
        access: &Access,
    ) -> Launch {
        let mut profile = Profile { text: FIXED_RULES.into(), parameters: Vec::new() };
        self.allow_files(&mut profile, sandbox, place, access);
        for stub in &access.stubs {
            let real = toolchains::installed_as(stub.file_name().unwrap_or_default(), &launch.env);
            for program in real.iter().filter(|program| !program.starts_with(&place.real)) {
                profile.add("deny process-exec", "literal", program);
            }
        }
        if access.network {
            profile.text += NETWORK_RULES;
        }
        for port in self.closed_ports(sandbox.network, &launch, access) {
            profile.text += &format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n");
        }
        let start = [OsString::from("/usr/bin/sandbox-exec"), "-p".into(), profile.text.into()];
        launch.argv.splice(..0, start.into_iter().chain(profile.parameters));
        launch
    }

    fn allow_files(
        &self,
        profile: &mut Profile,
        sandbox: &Sandbox,
        place: &Place,
        access: &Access,
    ) {
        const READ: &str = "allow file-read* file-map-executable";
        for dir in sandbox.readable.iter().chain(&access.read) {
            profile.add(READ, "subpath", dir);
        }
        for dir in &sandbox.hidden {
            profile.add("deny file-read-data", "subpath", dir);
        }
        for program in
            access.read.iter().filter(|file| file.is_file() || file.ends_with("node_modules"))
        {
            profile.add(READ, "subpath", program);
        }
        // Bun lists every folder above the one that it starts in.
        for dir in place.real.ancestors().skip(1) {
            profile.add("allow file-read-data", "literal", dir);
        }
        let darwin_temp = self.darwin_temp.canonicalize().unwrap_or(self.darwin_temp.clone());
        profile.add("allow file-read* file-write*", "prefix", &darwin_temp.join("xcrun_db"));
        profile.add(
            &format!("{READ} file-write* network-bind network-outbound"),
            "subpath",
            &place.real,
        );
    }

    fn closed_ports(&self, network: Network, launch: &Launch, access: &Access) -> BTreeSet<u16> {
        if !access.network {
            return self.users_ports.clone();
        }
        if network == Network::Shared {
            return BTreeSet::new();
        }
        let proxies = launch
            .env
            .iter()
            .filter(|(name, _)| name.to_string_lossy().to_lowercase().ends_with("_proxy"));
        let proxies = proxies.filter_map(|(_, url)| Address::of_url(url.to_str()?));
        let open = proxies
            .chain(access.connect.iter().cloned())
            .filter(|address| !address.on_loopback().is_empty());
        &self.users_ports - &open.map(|address| address.port).collect()
    }
}

struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn add(&mut self, rule: &str, filter: &str, file: &Path) {
        let name = format!("PATH{}", self.parameters.len());
        self.text += &format!("({rule} ({filter} (param \"{name}\")))\n");
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(file.canonicalize().unwrap_or_else(|_| file.to_owned()));
        self.parameters.push(parameter);
    }
}

/// From lines such as `tcp4 0 0 127.0.0.1.5432 *.* LISTEN`.
fn listening_ports(netstat: &str) -> BTreeSet<u16> {
    let listening = netstat.lines().filter(|line| line.trim_end().ends_with("LISTEN"));
    listening
        .filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NETSTAT: &str = "Proto Recv-Q Send-Q Local Address Foreign Address (state)\n\
        tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp46 0 0 *.11434 *.* LISTEN \n\
        tcp4 0 0 192.0.2.4.50211 192.0.2.9.443 ESTABLISHED\n";

    fn command_line(access: &Access) -> Vec<String> {
        let seatbelt =
            Seatbelt { users_ports: listening_ports(NETSTAT), darwin_temp: "/temp".into() };
        let sandbox = Sandbox::off(&Default::default()).unwrap();
        let place = sandbox.place(Path::new("/samples/a \"b\""), true);
        let launch = seatbelt.confine(&sandbox, Launch::default(), &place, access);
        launch.argv.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    #[test]
    fn the_users_ports_are_closed_but_for_the_providers_own() {
        let connect = Address::parse("localhost:11434").into_iter().collect();
        let profile = &command_line(&Access { network: true, connect, ..Access::default() })[2];
        assert!(profile.ends_with("(deny network-outbound (remote ip \"localhost:5432\"))\n"));
        assert!(!profile.contains("11434") && !profile.contains("50211"));
    }

    #[test]
    fn it_denies_by_default_and_no_path_is_part_of_its_text() {
        let line = command_line(&Access::default());
        assert!(line[2].contains("(deny default)") && !line[2].contains("(remote ip)"));
        assert!(
            !line[2].contains("/samples") && line.last().unwrap().ends_with("=/samples/a \"b\"")
        );
        assert_eq!(line[2].matches('(').count(), line[2].matches(')').count());
    }
}
