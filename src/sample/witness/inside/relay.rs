//! Carries connections from the sandbox's own loopback to its gateway, which decides where they may go.

use crate::sample::witness::{Brief, GATEWAY};
use anyhow::{Context, Result};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::thread;

pub fn start(brief: &Brief) -> Result<()> {
    if let Some(port) = brief.proxy {
        serve(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, None);
    }
    for &address in &brief.forwarded {
        match TcpListener::bind(address) {
            // A machine may have no IPv6.
            Err(_) if address.ip() == Ipv6Addr::LOCALHOST => {}
            bound => {
                let listener = bound.with_context(|| {
                    format!("cannot offer {address} in the sandbox; use a port from 1024 up, or set `sandbox: {{ network: shared }}`")
                })?;
                serve(listener, Some(address));
            }
        }
    }
    Ok(())
}

/// With no `destination`, each client tells the gateway its own.
fn serve(listener: TcpListener, destination: Option<SocketAddr>) {
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // If no thread can be started, this one connection is lost, and later ones are not.
            let _ = thread::Builder::new().spawn(move || carry(&client, destination));
        }
    });
}

fn carry(client: &TcpStream, destination: Option<SocketAddr>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let gateway = UnixStream::connect(GATEWAY)?;
    if let Some(address) = destination {
        open_tunnel(&gateway, address)?;
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*client, &mut &gateway);
            gateway.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut &gateway, &mut &*client);
        client.shutdown(Shutdown::Write)
    })
}

fn open_tunnel(mut gateway: &UnixStream, address: SocketAddr) -> io::Result<()> {
    // The user's service may listen on either of the addresses that `localhost` stands for.
    let is_localhost = address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv6Addr::LOCALHOST;
    let target =
        if is_localhost { format!("localhost:{}", address.port()) } else { address.to_string() };
    gateway.write_all(format!("CONNECT {target} HTTP/1.1\r\n\r\n").as_bytes())?;
    // A byte at a time, since whatever follows the reply is the service's.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        gateway.read_exact(&mut byte)?;
        reply.extend(byte);
    }
    if reply.starts_with(b"HTTP/1.1 200") {
        Ok(())
    } else {
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

/// By the counters of the sandbox's own network, which start at zero.
pub fn has_refused_a_connection() -> bool {
    let counters = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let rows: Vec<&str> = counters.lines().collect();
    let mut named =
        rows.chunks_exact(2).flat_map(|pair| pair[0].split(' ').zip(pair[1].split(' ')));
    named.any(|(name, count)| {
        ["AttemptFails", "OutNoRoutes", "NoPorts"].contains(&name) && count != "0"
    })
}
