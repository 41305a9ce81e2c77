//! A sandbox's one way out: an HTTP proxy on a Unix socket, which keeps the user's machine closed.

use super::address::{Address, is_the_users_machine};
use super::socks;
use crate::support::process::{Environment, block_on};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::Url;
use rustix::process::{Resource, getrlimit, setrlimit};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;

const MOST_HEAD_BYTES: u64 = 256 << 10;
/// For each of a name's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Behind a proxy, a machine often cannot look outside names up at all.
const LOOKUP_TIMEOUT_BEHIND_A_PROXY: Duration = Duration::from_secs(2);
/// After a failure to accept, as when no file can be opened, others get this long to close.
const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_millis(20);
/// Each connection takes two files, and the usual limit is 1,024 for all samples together.
const OPEN_FILES_WANTED: u64 = 16_384;

/// It closes, with all its connections, when it is dropped.
pub struct Gateway {
    rules: Arc<Rules>,
    task: JoinHandle<()>,
}

struct Rules {
    open: Vec<Address>,
    users_proxy: Matcher,
    refused: Mutex<BTreeSet<String>>,
}

enum Failure {
    Closed(Address),
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl Gateway {
    /// `environment` may name the user's own proxy, through which connections then go on.
    pub fn start(socket: &Path, open: Vec<Address>, environment: &Environment) -> io::Result<Self> {
        allow_more_open_files();
        let rules = Arc::new(Rules {
            open,
            users_proxy: users_proxy(environment),
            refused: Mutex::default(),
        });
        let (listener, runtime) =
            block_on(async { (UnixListener::bind(socket), tokio::runtime::Handle::current()) });
        let task = runtime.spawn(accept(listener?, rules.clone()));
        Ok(Self { rules, task })
    }

    /// The addresses that it has refused.
    pub fn refused(&self) -> BTreeSet<String> {
        self.rules.refused.lock().expect("no connection panics").clone()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Raises this process's limit as far as the system lets it. With a lower one, a burst only waits or fails.
fn allow_more_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES_WANTED) {
        limit.current = Some(limit.maximum.unwrap_or(u64::MAX).min(OPEN_FILES_WANTED));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

fn users_proxy(environment: &Environment) -> Matcher {
    let variable = |name: &str| {
        let value =
            [name, &name.to_lowercase()].iter().find_map(|name| environment.get(OsStr::new(name)));
        value.map(|value| value.to_string_lossy().into_owned()).unwrap_or_default()
    };
    Matcher::builder()
        .all(variable("ALL_PROXY"))
        .http(variable("HTTP_PROXY"))
        .https(variable("HTTPS_PROXY"))
        .no(variable("NO_PROXY"))
        .build_lossy()
}

async fn accept(listener: UnixListener, rules: Arc<Rules>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => {
                connections.spawn(serve(BufReader::new(client), rules.clone()));
            }
            Err(_) => tokio::time::sleep(PAUSE_AFTER_A_FAILURE).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(mut client: BufReader<UnixStream>, rules: Arc<Rules>) -> io::Result<()> {
    let (status, why) = match connect(&mut client, &rules).await {
        Ok(mut server) => {
            return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
        Err(Failure::Other(why)) => ("502 Bad Gateway", why),
        Err(Failure::Closed(address)) => {
            rules.refused.lock().expect("no connection panics").insert(address.to_string());
            let fix =
                format!("list it in prunecheck.yaml as `sandbox: {{ connect: [\"{address}\"] }}`");
            (
                "403 Forbidden",
                format!("{address} is on the user's machine, which is closed; to open it, {fix}"),
            )
        }
    };
    let body = format!("sandbox: {why}\n");
    let reply = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    client.write_all(reply.as_bytes()).await
}

/// Reads the client's request, and gives the stream that the rest of its bytes are for.
async fn connect(client: &mut BufReader<UnixStream>, rules: &Rules) -> Result<TcpStream, Failure> {
    let request = Request::read(client).await?;
    let proxy = rules.proxy_for(&request);
    let addresses = rules.resolve(&request.address, proxy.is_some()).await?;
    let mut server = match &proxy {
        None => connect_to_any(addresses).await?,
        Some(proxy) => match proxy.uri().scheme_str() {
            Some("http") => return through_http(proxy, &request).await,
            Some("socks5" | "socks5h") => through_socks(proxy, &request.address).await?,
            _ => {
                let why = "only an http:// or socks5:// proxy can be followed; set `sandbox: { network: shared }`";
                return Err(Failure::Other(why.into()));
            }
        },
    };
    match &request.url {
        None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        Some(url) => {
            let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
            server.write_all(&request.head(&format!("{}{query}", url.path()), None)).await?;
        }
    }
    Ok(server)
}

impl Rules {
    fn proxy_for(&self, request: &Request) -> Option<Intercept> {
        let scheme = if request.url.is_some() { "http" } else { "https" };
        let target = format!("{scheme}://{}", request.address).parse().ok()?;
        self.users_proxy.intercept(&target).filter(|_| request.address.on_loopback().is_empty())
    }

    /// The addresses that were checked are the ones that are used, so a second lookup cannot differ.
    async fn resolve(
        &self,
        address: &Address,
        has_proxy: bool,
    ) -> Result<Vec<SocketAddr>, Failure> {
        let lookup = tokio::net::lookup_host((address.host.as_str(), address.port));
        let found: Vec<SocketAddr> = match address.on_loopback() {
            own if !own.is_empty() => own,
            _ if has_proxy => timeout(LOOKUP_TIMEOUT_BEHIND_A_PROXY, lookup)
                .await
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            _ => lookup.await?.collect(),
        };
        let interfaces = if_addrs::get_if_addrs()?;
        let is_open = self.open.iter().any(|open| open.is_same_as(address));
        if !is_open && found.iter().any(|found| is_the_users_machine(found.ip(), &interfaces)) {
            return Err(Failure::Closed(address.clone()));
        }
        Ok(found)
    }
}

/// IPv4 goes first, since a broken IPv6 route would cost a whole timeout.
async fn connect_to_any(mut addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    addresses.sort_by_key(SocketAddr::is_ipv6);
    let mut first_error = None;
    for address in addresses {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(io::ErrorKind::NotFound.into()))
}

async fn connect_to_proxy(proxy: &Intercept, usual_port: u16) -> io::Result<TcpStream> {
    let host = proxy.uri().host().unwrap_or_default().trim_matches(['[', ']']);
    let port = proxy.uri().port_u16().unwrap_or(usual_port);
    connect_to_any(tokio::net::lookup_host((host, port)).await?.collect()).await
}

async fn through_socks(proxy: &Intercept, address: &Address) -> io::Result<TcpStream> {
    let mut server = connect_to_proxy(proxy, 1080).await?;
    socks::connect(&mut server, address, proxy.raw_auth()).await?;
    Ok(server)
}

/// Hands the request on to the user's proxy, whose reply goes to the client as it is.
async fn through_http(proxy: &Intercept, request: &Request) -> Result<TcpStream, Failure> {
    let mut server = connect_to_proxy(proxy, 80).await?;
    let target = request.url.as_ref().map_or(request.address.to_string(), Url::to_string);
    server
        .write_all(&request.head(&target, proxy.basic_auth().map(|login| login.as_bytes())))
        .await?;
    Ok(server)
}

struct Request {
    method: String,
    address: Address,
    /// Nothing for a tunnel.
    url: Option<Url>,
    headers: Vec<(String, Vec<u8>)>,
}

impl Request {
    async fn read(client: &mut BufReader<UnixStream>) -> Result<Self, Failure> {
        let mut head = Vec::new();
        let mut limited = client.take(MOST_HEAD_BYTES);
        while !head.ends_with(b"\n\r\n") && limited.read_until(b'\n', &mut head).await? > 0 {}
        Self::parse(&head).ok_or(Failure::Other("this is no request for an HTTP proxy".into()))
    }

    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 200];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, target) = (request.method?, request.path?);
        let (address, url) = match method {
            "CONNECT" => (Address::parse(target)?, None),
            _ => (
                Address::of_url(target)?,
                Some(Url::parse(target).ok().filter(|url| url.scheme() != "https")?),
            ),
        };
        let headers =
            request.headers.iter().map(|header| (header.name.to_owned(), header.value.to_vec()));
        Some(Self { method: method.into(), address, url, headers: headers.collect() })
    }

    /// A plain request asks the server to close afterwards, so that each one's address is checked.
    fn head(&self, target: &str, login: Option<&[u8]>) -> Vec<u8> {
        let is_upgrade = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("upgrade"));
        let mut headers: Vec<(&str, &[u8])> =
            self.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        headers.retain(|(name, _)| {
            !["connection", "proxy-connection", "proxy-authorization"]
                .contains(&&*name.to_lowercase())
        });
        if self.url.is_some() {
            headers.push(("Connection", if is_upgrade { b"Upgrade" } else { b"close" }));
        }
        headers.extend(login.map(|login| ("Proxy-Authorization", login)));
        let mut head = format!("{} {target} HTTP/1.1\r\n", self.method).into_bytes();
        for (name, value) in headers {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        head
    }
}
