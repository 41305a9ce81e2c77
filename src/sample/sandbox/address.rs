//! Network addresses, and which of them are the user's own machine.

use if_addrs::{IfAddr, Interface};
use reqwest::Url;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// The names of the bridges behind which a machine keeps its containers and virtual machines.
const BRIDGES: [&str; 7] = ["docker", "br-", "podman", "cni", "virbr", "lxcbr", "lxdbr"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// In lower case, and without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `HOST:PORT`.
    pub fn parse(written: &str) -> Option<Self> {
        // A scheme that has a default port would drop that port.
        let url = Url::parse(&format!("tcp://{}", written.trim())).ok()?;
        Self::of_url(url.as_str()).filter(|_| url.path().is_empty())
    }

    pub fn of_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let host = url.host_str()?.trim_matches(['[', ']']).to_lowercase();
        Some(Self { host, port: url.port_or_known_default()? })
    }

    /// Where it lies on loopback; nowhere, if it is no such address.
    pub fn on_loopback(&self) -> Vec<SocketAddr> {
        let both = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let addresses = match self.host.parse::<IpAddr>() {
            Ok(ip) if ip.is_unspecified() || both.contains(&ip) => both.to_vec(),
            Ok(ip) if ip.is_loopback() => vec![ip],
            Err(_) if self.host == "localhost" || self.host.ends_with(".localhost") => {
                both.to_vec()
            }
            _ => Vec::new(),
        };
        addresses.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect()
    }

    /// Whether both name one place, however they spell `localhost`.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self == other || !self.on_loopback().is_empty() && self.on_loopback() == other.on_loopback()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// Loopback, the machine's own addresses, its containers, and link-local ones such as a cloud's metadata.
pub fn is_the_users_machine(ip: IpAddr, interfaces: &[Interface]) -> bool {
    let ip = ip.to_canonical();
    let is_special = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.octets()[0] == 0,
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.is_unspecified(),
    };
    let is_own = |interface: &Interface| interface.ip() == ip || is_behind_bridge(ip, interface);
    ip.is_loopback() || is_special || interfaces.iter().any(is_own)
}

fn is_behind_bridge(ip: IpAddr, interface: &Interface) -> bool {
    let is_on_its_network = match (ip, &interface.addr) {
        (IpAddr::V4(ip), IfAddr::V4(own)) => ip & own.netmask == own.ip & own.netmask,
        (IpAddr::V6(ip), IfAddr::V6(own)) => ip & own.netmask == own.ip & own.netmask,
        _ => false,
    };
    is_on_its_network && BRIDGES.iter().any(|prefix| interface.name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_link_local_are_the_users_however_they_are_written() {
        for ip in [
            "127.0.0.1",
            "127.8.9.1",
            "::1",
            "::ffff:127.0.0.1",
            "0.0.0.0",
            "::",
            "169.254.1.1",
            "fe80::1",
        ] {
            assert!(is_the_users_machine(ip.parse().unwrap(), &[]), "{ip}");
        }
        for ip in ["203.0.113.7", "10.1.2.3", "2001:db8::1"] {
            assert!(!is_the_users_machine(ip.parse().unwrap(), &[]), "{ip}");
        }
    }

    #[test]
    fn an_address_needs_its_port_and_localhost_has_many_spellings() {
        let parse = |written| Address::parse(written).unwrap();
        assert!(parse("LocalHost:80").is_same_as(&parse("[::1]:80")));
        assert!(!parse("localhost:80").is_same_as(&parse("localhost:81")));
        assert!(!parse("a.example:80").is_same_as(&parse("b.example:80")));
        for written in ["localhost", "5432", "postgres://localhost:5432", "localhost:5432/db"] {
            assert_eq!(Address::parse(written), None, "{written}");
        }
    }
}
