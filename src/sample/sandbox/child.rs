//! A child that is ready to start, with the witness and the gateway that go with it.

use super::gateway::Gateway;
use super::{Access, Place, proxy_variables};
use crate::model::config::Network;
use crate::model::transcript::{Hidden, OWN_LOOPBACK};
use crate::sample::witness::{self, Brief, Record};
use crate::support::path;
use crate::support::process::{Environment, Launch};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

/// Below the ports that the system hands out, and none that a development server takes.
const FIRST_PROXY_PORT: u16 = 31_280;

pub struct Child {
    pub launch: Launch,
    outpost: Option<Outpost>,
    /// The sandbox's `/etc/passwd`, which must last until the child has started.
    _accounts: Option<NamedTempFile>,
}

/// What was seen of a child from outside it.
#[derive(Debug, Default)]
pub struct Observed {
    pub records: Vec<Record>,
    pub refused: BTreeSet<String>,
    /// What it looked for in vain. This is known only once it has ended.
    pub hidden: BTreeSet<Hidden>,
}

/// The host's end of a witness: its log and its gateway, in a folder beside the sample's.
pub(super) struct Outpost {
    dir: TempDir,
    log: File,
    gateway: Option<Gateway>,
    pub brief: Brief,
}

impl Child {
    pub fn plain(launch: Launch) -> Self {
        Self { launch, outpost: None, _accounts: None }
    }

    pub(super) fn with(launch: Launch, outpost: Option<Outpost>, accounts: NamedTempFile) -> Self {
        Self { launch, outpost, _accounts: Some(accounts) }
    }

    /// What has been seen of it so far.
    pub fn observed(&self) -> Result<Observed> {
        let Some(outpost) = &self.outpost else { return Ok(Observed::default()) };
        let records: Vec<Record> = witness::peek_at_records(&outpost.log)?;
        let mut refused = outpost.gateway.as_ref().map(Gateway::refused).unwrap_or_default();
        if outpost.gateway.is_some()
            && records.iter().any(|record| matches!(record, Record::RefusedInside))
        {
            refused.insert(OWN_LOOPBACK.into());
        }
        Ok(Observed { records, refused, hidden: BTreeSet::new() })
    }
}

impl Outpost {
    /// Nothing for a child that needs no witness. It points `environment` at the gateway.
    pub fn open(
        network: Network,
        place: &Place,
        access: &Access,
        environment: &mut Environment,
    ) -> Result<Option<Self>> {
        let needs_gateway = access.network && network == Network::Own;
        if !needs_gateway && !access.is_witnessed {
            return Ok(None);
        }
        let dir =
            tempfile::tempdir_in(place.real.parent().context("a sample's folder has a parent")?)?;
        let log = File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(dir.path().join(path::name(witness::LOG)))?;
        let stubs =
            access.stubs.iter().filter_map(|script| Some(script.file_name()?.to_str()?.to_owned()));
        let brief = Brief {
            observes: access.is_witnessed,
            stubs: stubs.collect(),
            watched: access.watched.clone(),
            ..Brief::default()
        };
        let mut outpost = Self { dir, log, gateway: None, brief };
        if needs_gateway {
            outpost.open_gateway(access, environment)?;
        }
        Ok(Some(outpost))
    }

    fn open_gateway(&mut self, access: &Access, environment: &mut Environment) -> Result<()> {
        // A socket's path may have only about 100 bytes, and this one is short wherever the folder is.
        let dir = File::open(self.dir.path())?;
        let socket = PathBuf::from(format!(
            "/proc/self/fd/{}/{}",
            dir.as_raw_fd(),
            path::name(witness::GATEWAY)
        ));
        self.gateway = Some(Gateway::start(&socket, access.connect.clone(), environment)?);

        let forwarded: BTreeSet<_> =
            access.connect.iter().flat_map(|address| address.on_loopback()).collect();
        let is_free = |port: &u16| forwarded.iter().all(|address| address.port() != *port);
        let port = (FIRST_PROXY_PORT..).find(is_free).context("no port is free for the proxy")?;
        proxy_variables::point_at(port, &forwarded, environment);
        self.brief.proxy = Some(port);
        self.brief.forwarded = forwarded.into_iter().collect();
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        self.dir.path()
    }
}
