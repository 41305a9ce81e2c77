//! Confines a child to one sample's folder and a network of its own. It writes nowhere else, and sees
//! no checkout, secret or service of the user's.

mod address;
mod bubblewrap;
mod checkout;
mod child;
mod gateway;
mod missed;
mod proxy_variables;
mod registries;
mod seatbelt;
mod socks;
mod toolchains;
mod view;

pub use address::Address;
pub use child::{Child, Observed};

use crate::model::config::{Network, SandboxConfig};
use crate::model::transcript::SAMPLE_DIR;
use crate::sample::witness::Record;
use crate::support::path::Glob;
use crate::support::process::{Cancel, End, Environment, Launch};
use anyhow::{Result, anyhow, bail};
use checkout::Checkout;
use seatbelt::Seatbelt;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use view::{Sight, View};

/// Variables that tools need and that hold nothing private.
const HARMLESS_VARIABLES: &str = "PATH LANG LC_ALL LC_CTYPE TZ RUSTUP_TOOLCHAIN DEVELOPER_DIR SDKROOT \
    NODE_USE_SYSTEM_CA NODE_USE_ENV_PROXY";
const CERTIFICATE_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT \
    REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE CODEX_CA_CERTIFICATE GIT_SSL_CAINFO \
    CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE npm_config_cafile";
/// Passed on only where the network is.
const PROXY_VARIABLES: &str =
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";
/// Secrets inside the system's folders, which a run as root could read.
const SYSTEM_SECRETS: &str = "/etc/ssh /etc/ssl/private /etc/shadow /etc/shadow- /etc/gshadow \
    /etc/gshadow- /etc/environment";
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
    /// What every child sees of the user's files.
    view: View,
    checkout: Checkout,
    /// The package managers' settings that are copied to each sample's home.
    settings: Vec<&'static str>,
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
    /// Single files to show, even in the checkout.
    pub read: Vec<PathBuf>,
    /// The files that its program is installed with.
    pub installation: View,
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
        let passed = [HARMLESS_VARIABLES, CERTIFICATE_VARIABLES, toolchains::PREFIX_VARIABLES];
        let mut environment: Environment = passed.into_iter().flat_map(inherit).collect();
        for (name, dir) in toolchains::managers() {
            environment.insert(name.into(), dir.into());
        }
        environment.extend(config.env.iter().flat_map(|name| inherit(name)));
        let connect = config.connect.iter().map(|written| {
            Address::parse(written).ok_or_else(|| {
                anyhow!("`sandbox.connect` names {written}; write HOST:PORT, as in localhost:5432")
            })
        });
        Ok(Self {
            wall: Wall::None,
            view: View::default(),
            checkout: Checkout::default(),
            settings: registries::named_in(&existing(config)),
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
            _ if cfg!(target_os = "macos") => {
                Wall::Seatbelt(Seatbelt::on_this_machine(config.network)?)
            }
            Ok(program) => Wall::Bubblewrap(program),
            Err(_) => bail!(
                "this run needs a sandbox; install bubblewrap (`apt install bubblewrap`), {OR_GO_WITHOUT}"
            ),
        };
        let checkout = Checkout::new(&checkout);
        let view = common_view(config, &checkout)?;
        let mut sandbox = Self { wall, view, checkout, ..Self::off(config)? };
        if sandbox.trial()?.records.iter().any(|record| matches!(record, Record::Tracing)) {
            sandbox.witnessing = Witnessing::Tracing;
        }
        Ok(sandbox)
    }

    fn trial(&self) -> Result<Observed> {
        let dir = tempfile::tempdir()?;
        let sample = dir.path().canonicalize()?.join("sample");
        ["home", "repo", "tmp"]
            .iter()
            .try_for_each(|name| std::fs::create_dir_all(sample.join(name)))?;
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
        self.checkout.redirect(&mut environment, place);
        if network {
            environment.extend(inherit(PROXY_VARIABLES));
        }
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
        for name in &self.settings {
            registries::copy_to_the_samples_home(name, place)?;
        }
        match &self.wall {
            Wall::Bubblewrap(program) => bubblewrap::confine(program, self, launch, place, &access),
            Wall::Seatbelt(seatbelt) => {
                Ok(Child::plain(seatbelt.confine(self, launch, place, &access)))
            }
            Wall::None => Ok(Child::plain(launch)),
        }
    }

    /// What one child sees of the user's files.
    fn view_for(&self, access: &Access) -> View {
        let mut own = access.installation.clone();
        own.retain(|path, sight| match sight {
            Sight::Shown if self.checkout.holds(path) => holds_only_programs(path),
            // The common view has hidden the same, unless `sandbox.read` opens it.
            Sight::Hidden => !self.view.shows(path),
            _ => true,
        });
        for file in access.read.iter().chain([&self.own_program]) {
            own.show(file);
        }
        let mut view = self.view.clone();
        view.extend(own);
        view
    }
}

/// Whether a part of the checkout may be shown to the provider that is installed there.
fn holds_only_programs(path: &Path) -> bool {
    let is_in_a_virtual_environment = path.with_file_name("pyvenv.cfg").is_file();
    path.is_file() || path.ends_with("node_modules") || is_in_a_virtual_environment
}

/// The paths in `sandbox.read` that exist.
fn existing(config: &SandboxConfig) -> Vec<PathBuf> {
    config.read.iter().map(|written| expand_home(written)).filter(|path| path.exists()).collect()
}

/// The user's toolchains and certificates, and what `sandbox.read` names.
fn common_view(config: &SandboxConfig, checkout: &Checkout) -> Result<View> {
    let mut view = toolchains::of_the_user();
    for (_, file) in inherit(CERTIFICATE_VARIABLES) {
        view.show(file.as_ref());
    }
    view.retain(|path, _| !checkout.holds(path));
    for written in config.read.iter() {
        let path = expand_home(written);
        let Some(real) = view.follow(&path) else {
            bail!("`sandbox.read` names {written}, which is no absolute path that exists");
        };
        view.retain(|inner, sight| *sight != Sight::Hidden || !inner.starts_with(&real));
        view.show(&real);
    }
    for dir in checkout.folders() {
        view.hide(dir);
    }
    for secret in SYSTEM_SECRETS.split_whitespace() {
        view.hide(secret.as_ref());
    }
    // A container's user may have `/` or `/usr/sbin` for a home.
    if home().components().count() > 1 && !toolchains::is_stock(&home()) {
        view.hide(&home());
    }
    Ok(view)
}

impl Access {
    /// For a provider's program: the file and the package that it is installed in, and the network.
    pub fn of_provider(program: &Path) -> Self {
        let installation = toolchains::of_program(program);
        Self { network: true, read: vec![program.to_owned()], installation, ..Self::default() }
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
