//! Confines a child to one sample's folder: it writes nowhere else, and sees no checkout or secret.

mod bubblewrap;
mod seatbelt;
mod toolchains;

use crate::config::SandboxConfig;
use crate::process::{Cancel, End, Environment, Launch};
use crate::transcript::SAMPLE_DIR;
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Variables that tools need and that hold nothing private.
const HARMLESS_VARIABLES: &str = "PATH LANG LC_ALL LC_CTYPE TZ JAVA_HOME GOROOT DOTNET_ROOT \
    RUSTUP_TOOLCHAIN VIRTUAL_ENV CONDA_PREFIX DEVELOPER_DIR SDKROOT";
const CERTIFICATE_VARIABLES: &str =
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT";
/// Passed on only where the network is.
const PROXY_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

#[derive(Debug)]
enum Wall {
    Bubblewrap(PathBuf),
    Seatbelt,
    /// `--no-sandbox`, or nothing that needs one.
    None,
}

#[derive(Debug)]
pub struct Sandbox {
    wall: Wall,
    /// Outside the system's own folders.
    readable: Vec<PathBuf>,
    /// Hidden even where they lie inside something readable.
    hidden: Vec<PathBuf>,
    environment: Environment,
}

/// What one child may reach beyond its sample's folder.
#[derive(Debug, Default, Clone)]
pub struct Access {
    pub network: bool,
    pub read: Vec<PathBuf>,
}

/// One sample's folder: where it is, and where a sandboxed child sees it.
#[derive(Debug, Clone)]
pub struct Place {
    pub real: PathBuf,
    pub seen: PathBuf,
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/nonexistent".into())
}

/// A path as users write it, where `~/` stands for their home.
pub fn expand_home(written: &str) -> PathBuf {
    written.strip_prefix("~/").map_or_else(|| written.into(), |rest| home().join(rest))
}

fn inherit(names: &str) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
    names.split_whitespace().filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
}

impl Sandbox {
    /// No wall, but still a clean environment.
    pub fn off(config: &SandboxConfig) -> Self {
        let mut environment: Environment =
            inherit(HARMLESS_VARIABLES).chain(inherit(CERTIFICATE_VARIABLES)).collect();
        environment.extend(toolchains::homes().map(|(name, dir)| (name.into(), dir.into())));
        environment.extend(config.env.iter().flat_map(|name| inherit(name)));
        Self { wall: Wall::None, readable: Vec::new(), hidden: Vec::new(), environment }
    }

    /// Fails, naming the fix, unless a trial command really runs confined.
    pub fn on(config: &SandboxConfig, checkout: Vec<PathBuf>) -> Result<Self> {
        const OR: &str = "or pass --no-sandbox to run without protection";
        let wall = match which::which("bwrap") {
            _ if cfg!(target_os = "macos") => Wall::Seatbelt,
            Ok(program) => Wall::Bubblewrap(program),
            Err(_) => bail!(
                "this run needs a sandbox; install bubblewrap (`apt install bubblewrap`), {OR}"
            ),
        };
        let hidden: Vec<PathBuf> =
            checkout.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        let mut readable = toolchains::folders();
        readable.extend(inherit(CERTIFICATE_VARIABLES).map(|(_, file)| file.into()));
        readable.retain(|dir| {
            !hidden.iter().any(|checkout| dir.canonicalize().is_ok_and(|d| d.starts_with(checkout)))
        });
        for written in config.read.iter() {
            let dir = expand_home(written);
            if !dir.is_absolute() || !dir.exists() {
                bail!("`sandbox.read` names {written}, which is no absolute path that exists");
            }
            readable.push(dir);
        }
        let sandbox = Self { wall, readable, hidden, ..Self::off(config) };

        let trial = tempfile::tempdir()?;
        ["repo", "tmp"].iter().try_for_each(|name| std::fs::create_dir(trial.path().join(name)))?;
        let place = sandbox.place(&trial.path().canonicalize()?, true);
        let launch = sandbox.shell("true", &place, &Access::default());
        let output = launch.run("", Duration::from_secs(20), &Cancel::default())?;
        if output.end != End::Exited(0) {
            bail!(
                "the sandbox does not start here ({}); allow unprivileged user namespaces \
                 (docs/providers.md shows how), {OR}",
                output.complaint()
            );
        }
        Ok(sandbox)
    }

    pub fn is_on(&self) -> bool {
        !matches!(self.wall, Wall::None)
    }

    /// If every child is confined, all samples can be shown at one path.
    pub fn place(&self, real: &Path, all_confined: bool) -> Place {
        let remaps = all_confined && matches!(self.wall, Wall::Bubblewrap(_));
        Place {
            real: real.to_owned(),
            seen: if remaps { SAMPLE_DIR.into() } else { real.to_owned() },
        }
    }

    /// A clean environment with a throwaway home.
    pub fn environment(&self, place: &Place, network: bool) -> Environment {
        let mut environment = self.environment.clone();
        environment.extend(inherit(PROXY_VARIABLES).filter(|_| network));
        for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp"), ("PWD", "repo")] {
            environment.insert(name.into(), place.seen.join(folder).into());
        }
        let fixed = [
            ("TERM", "dumb"),
            ("SHELL", shell()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ];
        environment.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        environment
    }

    /// A shell command, started in the repository.
    pub fn shell(&self, command: &str, place: &Place, access: &Access) -> Launch {
        let argv = [shell(), "-c", command].map(Into::into).into();
        self.confine(argv, self.environment(place, access.network), place, access)
    }

    pub fn confine(
        &self,
        argv: Vec<std::ffi::OsString>,
        env: Environment,
        place: &Place,
        access: &Access,
    ) -> Launch {
        let mut whole = match &self.wall {
            Wall::Bubblewrap(program) => bubblewrap::arguments(program, self, place, access),
            Wall::Seatbelt => seatbelt::arguments(self, place, access),
            Wall::None => Vec::new(),
        };
        whole.extend(argv);
        Launch { argv: whole, env, cwd: place.real.join("repo") }
    }
}

impl Access {
    /// Lets a child run this program: the file, and the package that it is installed in.
    pub fn allow_program(&mut self, program: &Path) {
        self.read.extend(toolchains::package(program));
        self.read.push(program.to_owned());
    }
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}
