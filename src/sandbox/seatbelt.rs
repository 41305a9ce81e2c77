//! macOS: a `sandbox-exec` profile. Later rules win, and paths are passed as parameters.

use super::{Access, Place, Sandbox, home};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub fn arguments(sandbox: &Sandbox, place: &Place, access: &Access) -> Vec<OsString> {
    let mut argv: Vec<OsString> = vec!["/usr/bin/sandbox-exec".into()];
    let mut profile =
        String::from("(version 1)(allow default)(deny file-write* network* appleevent-send)");
    profile += r#"(deny mach-lookup (global-name "com.apple.SecurityServer"))"#;
    profile += r#"(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|fd/|std)"))"#;
    if access.network {
        profile +=
            r#"(allow network* (remote ip) (local ip) (literal "/private/var/run/mDNSResponder"))"#;
    }
    let mut rule = |rule: &str, dir: &Path| {
        let name = format!("P{}", argv.len());
        profile += &format!("({rule} (subpath (param \"{name}\")))");
        let mut parameter = OsString::from(format!("{name}="));
        parameter.push(dir.canonicalize().unwrap_or_else(|_| dir.to_owned()));
        argv.extend(["-D".into(), parameter]);
    };
    let other_samples = place.real.parent().map(PathBuf::from);
    [home(), "/Volumes".into()]
        .iter()
        .chain(&other_samples)
        .for_each(|dir| rule("deny file-read-data", dir));
    sandbox.readable.iter().chain(&access.read).for_each(|dir| rule("allow file-read-data", dir));
    sandbox.hidden.iter().for_each(|dir| rule("deny file-read-data", dir));
    access
        .read
        .iter()
        .filter(|file| file.is_file())
        .for_each(|file| rule("allow file-read-data", file));
    rule("allow file-read-data file-write* network*", &place.real);
    argv.extend(["-p".into(), profile.into()]);
    argv
}
