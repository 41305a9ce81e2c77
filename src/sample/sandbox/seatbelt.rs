//! macOS: a `sandbox-exec` profile that denies by default. Later rules win, and paths are parameters.
//!
//! macOS has no network namespaces. So a sample may use loopback, less the ports on which the user's own
//! programs were listening when the run began.

use super::proxy_variables::add_options;
use super::view::Sight;
use super::{Access, Address, Place, Sandbox, toolchains};
use crate::model::config::Network;
use crate::support::process::{Environment, Launch};
use crate::support::text;
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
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
    /// Apple's `xcrun` and `mktemp` write here, whatever TMPDIR says.
    darwin_temp: PathBuf,
}

impl Seatbelt {
    pub fn on_this_machine(network: Network) -> Result<Self> {
        let users_ports = match users_ports(&ask)? {
            Some(ports) => ports,
            None if network == Network::Shared => BTreeSet::new(),
            None => bail!(
                "neither netstat nor lsof lists this machine's ports, so the sandbox cannot close your \
                 services to samples; to leave them open, set `sandbox: {{ network: shared }}`"
            ),
        };
        let darwin_temp = ask("/usr/bin/getconf", &["DARWIN_USER_TEMP_DIR"])?.trim().into();
        Ok(Self { users_ports, darwin_temp })
    }

    pub fn confine(
        &self,
        sandbox: &Sandbox,
        mut launch: Launch,
        place: &Place,
        access: &Access,
    ) -> Launch {
        keep_tools_in_the_sample(&mut launch.env, place);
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
        // A rule for one operation beats any rule with a wildcard, so the one that is denied is named.
        const READ: &str = "allow file-read* file-read-data file-map-executable";
        for (path, sight) in sandbox.view_for(access).entries() {
            match sight {
                Sight::Shown => profile.add(READ, "subpath", path),
                Sight::Hidden => profile.add("deny file-read-data", "subpath", path),
                Sight::Link(_) => {}
            }
        }
        // Bun lists every folder above the one that it starts in.
        for dir in place.real.ancestors().skip(1) {
            profile.add("allow file-read-data", "literal", dir);
        }
        let darwin_temp = self.darwin_temp.canonicalize().unwrap_or(self.darwin_temp.clone());
        // The folder cannot be listed, so the random names of the user's own files there stay unknown.
        for start in ["xcrun_db", "tmp."] {
            profile.add(&format!("{READ} file-write*"), "prefix", &darwin_temp.join(start));
        }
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

/// Some tools ignore HOME and TMPDIR, and would write where the profile forbids it.
fn keep_tools_in_the_sample(environment: &mut Environment, place: &Place) {
    let (home, tmp) = (place.seen.join("home"), place.seen.join("tmp"));
    // zsh writes its here-documents under this name.
    environment.insert("TMPPREFIX".into(), tmp.join("zsh").into());
    environment.insert("CLANG_MODULE_CACHE_PATH".into(), tmp.join("clang").into());
    // Java would reach loopback as ::ffff:127.0.0.1, which the profile's `localhost` does not match.
    let java = format!(
        "-Djava.net.preferIPv4Stack=true -Duser.home=\"{}\" -Djava.io.tmpdir=\"{}\"",
        home.display(),
        tmp.display()
    );
    add_options(environment, "JAVA_TOOL_OPTIONS", &java);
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

fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).output();
    Ok(text::lossy(&output.with_context(|| format!("cannot start {program}"))?.stdout))
}

/// The ports on which the user's programs listen, or `None` if no tool can list them.
///
/// Some versions of macOS let `netstat` print an empty list. So a list counts only if it has a port that
/// is opened for the purpose.
fn users_ports(ask: &dyn Fn(&str, &[&str]) -> Result<String>) -> Result<Option<BTreeSet<u16>>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let own = listener.local_addr()?.port();
    let tools: [(&str, &[&str]); 2] = [
        ("/usr/sbin/netstat", &["-an", "-p", "tcp"]),
        ("/usr/sbin/lsof", &["-nP", "-iTCP", "-sTCP:LISTEN"]),
    ];
    for (program, arguments) in tools {
        let mut ports = listening_ports(&ask(program, arguments)?);
        if ports.remove(&own) {
            return Ok(Some(ports));
        }
    }
    Ok(None)
}

/// Reads netstat's `tcp4 0 0 127.0.0.1.5432 *.* LISTEN`, and lsof's `… TCP 127.0.0.1:5432 (LISTEN)`.
fn listening_ports(listing: &str) -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for line in listing.lines() {
        let address = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, address, _, "LISTEN", ..] | [.., address, "(LISTEN)"] => address,
            _ => continue,
        };
        ports.extend(address.rsplit(['.', ':']).next().and_then(|port| port.parse::<u16>().ok()));
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;

    const NETSTAT: &str = "Proto Recv-Q Send-Q Local Address Foreign Address (state)\n\
        tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp46 0 0 *.11434 *.* LISTEN \n\
        tcp4 0 0 192.0.2.4.50211 192.0.2.9.443 ESTABLISHED\n";

    fn command_line(access: &Access) -> Vec<String> {
        command_line_in(&Sandbox::off(&Default::default()).unwrap(), access)
    }

    fn command_line_in(sandbox: &Sandbox, access: &Access) -> Vec<String> {
        let seatbelt =
            Seatbelt { users_ports: listening_ports(NETSTAT), darwin_temp: "/temp".into() };
        let place = sandbox.place(Path::new("/samples/a \"b\""), true);
        let launch = seatbelt.confine(sandbox, Launch::default(), &place, access);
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

    #[test]
    fn a_providers_script_in_the_checkout_is_allowed_by_name_after_the_checkout_is_denied() {
        let checkout = tempfile::tempdir().unwrap();
        let script = checkout.path().join("agent");
        std::fs::write(&script, "#!/bin/sh\n").unwrap();
        let mut sandbox = Sandbox::off(&Default::default()).unwrap();
        sandbox.view.hide(checkout.path());
        let line = command_line_in(&sandbox, &Access::of_provider(&script));
        let rule_for = |file: &Path| {
            let value = format!("={}", file.canonicalize().unwrap().display());
            let name = line.iter().find_map(|word| word.strip_suffix(&value)).unwrap();
            let mut rules = line[2].lines().enumerate();
            rules.find(|(_, rule)| rule.contains(&format!("\"{}\"", &name[2..]))).unwrap()
        };
        let (denial, allowance) = (rule_for(checkout.path()), rule_for(&script));
        assert!(denial.1.starts_with("(deny file-read-data "));
        assert!(allowance.1.starts_with("(allow ") && allowance.1.contains(" file-read-data "));
        assert!(denial.0 < allowance.0);
    }

    #[test]
    fn a_list_of_ports_that_lacks_our_own_is_not_believed() {
        assert_eq!(users_ports(&|_, _| Ok(String::new())).unwrap(), None);
        let every_port = |program: &str, _: &[&str]| {
            let lines =
                (1..=u16::MAX).map(|port| format!("a 1 me 3u IPv6 TCP [::1]:{port} (LISTEN)\n"));
            Ok(if program.ends_with("lsof") { lines.collect() } else { String::new() })
        };
        assert_eq!(users_ports(&every_port).unwrap().unwrap().len(), usize::from(u16::MAX) - 1);
    }

    #[test]
    fn tools_that_ignore_home_and_tmpdir_are_pointed_at_the_sample() {
        let place = Place { real: "/s".into(), seen: "/s".into() };
        let mut environment = Environment::from([("JAVA_TOOL_OPTIONS".into(), "-Xmx1g".into())]);
        keep_tools_in_the_sample(&mut environment, &place);
        let value = |name: &str| environment[&OsString::from(name)].to_str().unwrap();
        assert_eq!(value("TMPPREFIX"), "/s/tmp/zsh");
        assert!(value("JAVA_TOOL_OPTIONS").starts_with("-Xmx1g -Djava.net.preferIPv4Stack=true "));
        assert!(value("JAVA_TOOL_OPTIONS").contains("-Duser.home=\"/s/home\""));
    }
}
