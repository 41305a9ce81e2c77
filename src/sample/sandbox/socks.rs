//! Opens a connection through the user's SOCKS5 proxy, as RFC 1928 and RFC 1929 lay out.

use super::Address;
use std::io::{Error, Result};
use std::net::IpAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const PASSWORD: u8 = 2;
const PASSWORD_VERSION: u8 = 1;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;
const SUCCESS: u8 = 0;

/// Asks the proxy for `address`. The stream then leads there. The proxy looks a name up itself.
pub async fn connect(
    proxy: &mut TcpStream,
    address: &Address,
    login: Option<(&str, &str)>,
) -> Result<()> {
    greet(proxy, login).await?;
    let host = match address.host.parse() {
        Ok(IpAddr::V4(ip)) => [&[IPV4][..], &ip.octets()].concat(),
        Ok(IpAddr::V6(ip)) => [&[IPV6][..], &ip.octets()].concat(),
        Err(_) => [vec![NAME], counted(&address.host)?].concat(),
    };
    let request = [&[VERSION, CONNECT, 0][..], &host, &address.port.to_be_bytes()].concat();
    proxy.write_all(&request).await?;

    let [_, status, _, kind] = read(proxy).await?;
    if status != SUCCESS {
        return Err(Error::other(format!(
            "your SOCKS proxy did not reach {address} (reply {status})"
        )));
    }
    // The reply ends with an address and a port of the proxy's own.
    let length = match kind {
        IPV4 => 4,
        IPV6 => 16,
        _ => proxy.read_u8().await?.into(),
    };
    proxy.read_exact(&mut vec![0; length + 2]).await.map(drop)
}

async fn greet(proxy: &mut TcpStream, login: Option<(&str, &str)>) -> Result<()> {
    let greeting: &[u8] = match login {
        Some(_) => &[VERSION, 2, NO_LOGIN, PASSWORD],
        None => &[VERSION, 1, NO_LOGIN],
    };
    proxy.write_all(greeting).await?;
    let is_admitted = match (read(proxy).await?, login) {
        ([VERSION, NO_LOGIN], _) => true,
        ([VERSION, PASSWORD], Some((user, password))) => {
            let request = [vec![PASSWORD_VERSION], counted(user)?, counted(password)?].concat();
            proxy.write_all(&request).await?;
            matches!(read(proxy).await?, [_, SUCCESS])
        }
        _ => false,
    };
    if is_admitted { Ok(()) } else { Err(Error::other("your SOCKS proxy refused the login")) }
}

/// A text after one byte that gives its length.
fn counted(text: &str) -> Result<Vec<u8>> {
    let length =
        u8::try_from(text.len()).map_err(|_| Error::other("a name is too long for SOCKS"))?;
    Ok([&[length], text.as_bytes()].concat())
}

async fn read<const BYTES: usize>(proxy: &mut TcpStream) -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    proxy.read_exact(&mut bytes).await?;
    Ok(bytes)
}
