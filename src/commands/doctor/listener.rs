//! A loopback server that takes an agent's first real request, and answers nothing.

use crate::support::process::Cancel;
use anyhow::Result;
use std::time::Duration;

pub struct Listener(tiny_http::Server);

impl Listener {
    pub fn start() -> Result<Self> {
        tiny_http::Server::http("127.0.0.1:0").map(Self).map_err(anyhow::Error::from_boxed)
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.0.server_addr())
    }

    /// Waits for a request that offers the model tools, which titles and routing calls do not.
    /// Sets `stop` when it has one, and gives up once someone else has set it.
    pub fn first_request(&self, stop: &Cancel, interrupt: &Cancel) -> Option<String> {
        let mut found = None;
        while found.is_none() && !stop.is_set() && !interrupt.is_set() {
            if let Ok(Some(mut request)) = self.0.recv_timeout(Duration::from_millis(20)) {
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                found = Some(body)
                    .filter(|body| body.contains("\"tools\":[{") || body.contains("\"tools\": [{"));
                let _ =
                    request.respond(tiny_http::Response::from_string("{}").with_status_code(400));
            }
        }
        stop.set();
        found
    }
}
