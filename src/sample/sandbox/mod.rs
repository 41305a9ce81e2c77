//! Confines a child to one sample's folder and a network of its own. It writes nowhere else, and sees
//! no checkout, secret or service of the user's.

mod address;
mod bubblewrap;
mod child;
mod gateway;
mod seatbelt;
mod toolchains;

pub use address::Address;
pub use child::{Child, Observed};

use crate::model::config::{Network, SandboxConfig};
use crate::model::transcript::SAMPLE_DIR;
use crate::sample::witness::Record;
use crate::support::path::Glob;
use crate::support::process::{Cancel, End, Environment, Launch};
use anyhow::{Result, anyhow, bail};
use seatbelt::Seatbelt;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Variables that tools need and that hold nothing private.
const HARMLESS_VARIABLES: &str = "PATH LANG LC_ALL LC_CTYPE TZ JAVA_HOME GOROOT DOTNET_ROOT \
    RUSTUP_TOOLCHAIN VIRTUAL_ENV CONDA_PREFIX DEVELOPER_DIR SDKROOT NODE_USE_SYSTEM_CA \
    NODE_USE_ENV_PROXY";
const CERTIFICATE_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT \
    REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE CODEX_CA_CERTIFICATE GIT_SSL_CAINFO \
    CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE npm_config_cafile";
/// Passed on only where the network is.
const PROXY_VARIABLES: &str =
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";
const OR_GO_WITHOUT: &str = "or pass --no-sandbox to run without protection";

#[derive(Debug)]
enum Wall {
    Bubblewrap(PathBuf),
    Seatbelt(Seatbelt),
    /// `--no-sandbox`, or nothing that needs one.
    None,
}

/// How the commands of a confined agent are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Witnessing {
    Tracing,
    /// From their text, and from wrappers around the programs whose exit codes matter.
    Wrappers,
    /// From their text alone.
    Off,
}

#[derive(Debug)]
pub struct Sandbox {
    wall: Wall,
    /// Outside the system's own folders.
    readable: Vec<PathBuf>,
    /// Hidden even where they lie inside something readable.
    hidden: Vec<PathBuf>,
    environment: Environment,
    network: Network,
    /// The user's own services that any child with a network may reach.
    connect: Vec<Address>,
    pub witnessing: Witnessing,
    /// This program, which is also the witness and every stub.
    pub own_program: PathBuf,
}

/// What one child may reach beyond its sample's folder, and what is seen of it.
#[derive(Debug, Default, Clone)]
pub struct Access {
    pub network: bool,
    /// Addresses on the user's machine that are open to this child alone.
    pub connect: Vec<Address>,
    pub read: Vec<PathBuf>,
    pub is_witnessed: bool,
    /// The scripts that must run in place of the programs that they are named after.
    pub stubs: Vec<PathBuf>,
    /// The globs of the files whose opening the witness is to log.
    pub watched: Vec<Glob>,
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

/// Whether confined samples that run side by side would meet on each other's ports.
pub const fn shares_ports() -> bool {
    cfg!(target_os = "macos")
}

fn inherit(names: &str) -> impl Iterator<Item = (OsString, OsString)> {
    names.split_whitespace().filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
}

impl Sandbox {
    /// No wall, but still a clean environment.
    pub fn off(config: &SandboxConfig) -> Result<Self> {
        let mut environment: Environment =
            inherit(HARMLESS_VARIABLES).chain(inherit(CERTIFICATE_VARIABLES)).collect();
        environment.extend(toolchains::homes().map(|(name, dir)| (name.into(), dir.into())));
        environment.extend(config.env.iter().flat_map(|name| inherit(name)));
        let connect = config.connect.iter().map(|written| {
            Address::parse(written).ok_or_else(|| {
                anyhow!("`sandbox.connect` names {written}; write HOST:PORT, as in localhost:5432")
            })
        });
        Ok(Self {
            wall: Wall::None,
            readable: Vec::new(),
            hidden: Vec::new(),
            environment,
            network: config.network,
            connect: connect.collect::<Result<_>>()?,
            witnessing: if config.witness == Some(false) {
                Witnessing::Off
            } else {
                Witnessing::Wrappers
            },
            own_program: std::env::current_exe()?,
        })
    }

    /// Fails, naming the fix, unless a trial command really runs confined.
    pub fn on(config: &SandboxConfig, checkout: Vec<PathBuf>) -> Result<Self> {
        let wall = match which::which("bwrap") {
            _ if cfg!(target_os = "macos") => Wall::Seatbelt(Seatbelt::on_this_machine()?),
            Ok(program) => Wall::Bubblewrap(program),
            Err(_) => bail!(
                "this run needs a sandbox; install bubblewrap (`apt install bubblewrap`), {OR_GO_WITHOUT}"
            ),
        };
        let hidden: Vec<PathBuf> =
            checkout.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        let readable = readable_folders(config, &hidden)?;
        let mut sandbox = Self { wall, readable, hidden, ..Self::off(config)? };
        if sandbox.trial()?.records.iter().any(|record| matches!(record, Record::Tracing)) {
            sandbox.witnessing = Witnessing::Tracing;
        }
        Ok(sandbox)
    }

    fn trial(&self) -> Result<Observed> {
        let dir = tempfile::tempdir()?;
        let sample = dir.path().canonicalize()?.join("sample");
        ["repo", "tmp"].iter().try_for_each(|name| std::fs::create_dir_all(sample.join(name)))?;
        let access = Access { is_witnessed: true, ..Access::default() };
        let child = self.shell("true", &self.place(&sample, true), &access)?;
        let output = child.launch.run("", Duration::from_secs(20), &Cancel::default())?;
        if output.end != End::Exited(0) {
            let fix = match self.wall {
                Wall::Seatbelt(_) => "run prunecheck outside any other sandbox",
                _ => "allow unprivileged user namespaces (docs/sandbox.md shows how)",
            };
            bail!(
                "the sandbox does not start here ({}); {fix}, {OR_GO_WITHOUT}",
                output.complaint()
            );
        }
        child.observed()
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
    pub fn shell(&self, command: &str, place: &Place, access: &Access) -> Result<Child> {
        self.confine(shell_argv(command), self.environment(place, access.network), place, access)
    }

    pub fn confine(
        &self,
        argv: Vec<OsString>,
        env: Environment,
        place: &Place,
        access: &Access,
    ) -> Result<Child> {
        let launch = Launch { argv, env, cwd: place.real.join("repo") };
        let mut access = access.clone();
        access.connect.extend(self.connect.iter().cloned());
        access.is_witnessed &= self.witnessing != Witnessing::Off;
        access.read.push(self.own_program.clone());
        match &self.wall {
            Wall::Bubblewrap(program) => bubblewrap::confine(program, self, launch, place, &access),
            Wall::Seatbelt(seatbelt) => {
                Ok(Child::plain(seatbelt.confine(self, launch, place, &access)))
            }
            Wall::None => Ok(Child::plain(launch)),
        }
    }
}

/// The user's toolchains and certificates, and what `sandbox.read` names.
fn readable_folders(config: &SandboxConfig, hidden: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut readable = toolchains::folders();
    readable.extend(inherit(CERTIFICATE_VARIABLES).map(|(_, file)| file.into()));
    readable.retain(|dir| {
        !hidden
            .iter()
            .any(|checkout| dir.canonicalize().is_ok_and(|real| real.starts_with(checkout)))
    });
    for written in config.read.iter() {
        let dir = expand_home(written);
        if !dir.is_absolute() || !dir.exists() {
            bail!("`sandbox.read` names {written}, which is no absolute path that exists");
        }
        readable.push(dir);
    }
    Ok(readable)
}

impl Access {
    /// For a provider's program: the file and the package that it is installed in, and the network.
    pub fn of_provider(program: &Path) -> Self {
        let mut read = toolchains::package(program);
        read.push(program.to_owned());
        Self { network: true, read, ..Self::default() }
    }

    /// Opens the provider's own address: its `base_url`, and any `*_BASE_URL` among its variables.
    pub fn connect_to_provider(&mut self, base_url: Option<&str>, environment: &Environment) {
        let is_address = |name: &OsString| name.as_encoded_bytes().ends_with(b"_BASE_URL");
        let variables = environment.iter().filter(|(name, _)| is_address(name));
        let urls = variables.filter_map(|(_, value)| value.to_str()).chain(base_url);
        self.connect.extend(urls.filter_map(Address::of_url));
    }
}

pub fn shell_argv(command: &str) -> Vec<OsString> {
    [shell(), "-c", command].map(Into::into).into()
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}
