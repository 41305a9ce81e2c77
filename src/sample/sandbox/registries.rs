//! The user's settings for package managers. They may hold logins, so a sample gets only those that
//! prunecheck.yaml names.

use super::{Place, home};
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Where one kind of package manager learns of a private registry.
pub struct Registry {
    pub programs: &'static str,
    /// These are paths from the home folder.
    pub files: &'static str,
    /// The names of its variables start with one of these, in either case.
    pub variables: &'static str,
}

pub const REGISTRIES: [Registry; 9] = [
    Registry {
        programs: "npm npx pnpm yarn bun corepack",
        files: ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc",
        variables: "NPM_CONFIG_REGISTRY NPM_TOKEN NODE_AUTH_TOKEN YARN_NPM_ COREPACK_NPM_",
    },
    Registry {
        programs: "pip pip3 pipenv uv uvx poetry pdm tox",
        files: ".config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/pypoetry/auth.toml .netrc",
        variables: "PIP_INDEX PIP_EXTRA_INDEX UV_INDEX UV_DEFAULT_INDEX UV_EXTRA_INDEX POETRY_HTTP_",
    },
    Registry { programs: "conda mamba micromamba", files: ".condarc", variables: "CONDA_CHANNEL" },
    Registry {
        programs: "cargo",
        files: ".cargo/config.toml .cargo/config .cargo/credentials.toml",
        variables: "CARGO_REGISTRIES_",
    },
    Registry {
        programs: "go",
        files: ".config/go/env .netrc",
        variables: "GOPROXY GOPRIVATE GONOSUMDB GOSUMDB",
    },
    Registry { programs: "mvn mvnw maven", files: ".m2/settings.xml", variables: "MVNW_" },
    Registry {
        programs: "gradle gradlew",
        files: ".gradle/gradle.properties .gradle/init.gradle",
        variables: "ORG_GRADLE_PROJECT_",
    },
    Registry { programs: "bundle gem", files: ".bundle/config .gemrc", variables: "BUNDLE_" },
    Registry { programs: "dotnet nuget", files: ".nuget/NuGet/NuGet.Config", variables: "NUGET_" },
];

/// The settings files that `sandbox.read` names one by one, each as a path from the home folder.
pub fn named_in(read: &[PathBuf]) -> Vec<&'static str> {
    let files = REGISTRIES.iter().flat_map(|registry| registry.files.split(' '));
    files.filter(|file| read.contains(&home().join(file))).collect()
}

/// Copies a settings file to where its tool looks in a sample, unless the sample has its own.
pub fn copy_to_the_samples_home(name: &str, place: &Place) -> Result<()> {
    let inner = Path::new("home").join(name);
    let copy = place.real.join(&inner);
    // A link that the sample has left could lead out of its folder.
    let is_behind_a_link = inner.ancestors().any(|step| place.real.join(step).is_symlink());
    if is_behind_a_link || copy.exists() {
        return Ok(());
    }
    let write = || {
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&copy)?;
        std::io::copy(&mut File::open(home().join(name))?, &mut file).map(drop)
    };
    write().with_context(|| format!("cannot copy ~/{name}, which `sandbox.read` names"))
}
