//! A scripted HTTP server on loopback, which can also stall and cut its replies.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
    pub at: Instant,
}

#[derive(Clone)]
pub enum Reply {
    Json(Value),
    /// A status, more headers, and a body.
    Raw(u16, &'static str, String),
    /// Half of a body, and then the connection drops.
    Cut(String),
    Hang,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

type Script = dyn Fn(&Request, usize) -> Reply + Send + Sync;

impl Server {
    /// The script gets each request, and how many came before it.
    pub fn start(script: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let (seen, script): (_, Arc<Script>) = (server.seen.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, script) = (seen.clone(), script.clone());
                std::thread::spawn(move || serve(&stream, &seen, &*script));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, seen: &Mutex<Vec<Request>>, script: &Script) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let head = head.to_lowercase();
    let length =
        head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let request = Request {
        head,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        at: Instant::now(),
    };
    let before = {
        let mut seen = seen.lock().unwrap();
        seen.push(request.clone());
        seen.len() - 1
    };
    let (status, headers, body, share) = match script(&request, before) {
        Reply::Json(value) => (200, "content-type: application/json\r\n", value.to_string(), 1),
        Reply::Raw(status, headers, body) => (status, headers, body, 1),
        Reply::Cut(body) => (200, "content-type: text/event-stream\r\n", body, 2),
        Reply::Hang => {
            std::thread::sleep(Duration::from_secs(60));
            return None;
        }
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body.as_bytes()[..body.len() / share]].concat()).ok()
}

impl Request {
    pub fn holds(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// How many times the model has already spoken in this conversation.
    pub fn step(&self) -> usize {
        let history = self.body["messages"].as_array().or(self.body["input"].as_array());
        history.unwrap().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub fn say(&self, text: &str) -> Reply {
        self.answer(text, None)
    }

    /// In whichever API was asked: 1,000 tokens in, 600 of them read from the cache and 100 written to it, and 50 out.
    pub fn answer(&self, text: &str, call: Option<(&str, Value)>) -> Reply {
        if self.head.starts_with("post /v1/messages ") {
            let call = call.map(|(name, input)| json!({ "type": "tool_use", "id": "c", "name": name, "input": input }));
            let content: Vec<Value> =
                [json!({ "type": "text", "text": text })].into_iter().chain(call).collect();
            let usage = json!({ "input_tokens": 300, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 100, "output_tokens": 50 });
            return Reply::Json(json!({ "model": "served", "content": content, "usage": usage }));
        }
        if self.head.starts_with("post /v1/responses ") {
            let call = call.map(|(name, input)| json!({ "type": "function_call", "call_id": "c", "name": name, "arguments": input.to_string() }));
            let reasoning = json!({ "type": "reasoning", "encrypted_content": "sealed" });
            let message = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
            let output: Vec<Value> = [reasoning, message].into_iter().chain(call).collect();
            let usage = json!({ "input_tokens": 1000, "output_tokens": 50, "input_tokens_details": { "cached_tokens": 600, "cache_write_tokens": 100 } });
            return Reply::Json(
                json!({ "model": "served", "status": "completed", "error": null, "output": output, "usage": usage }),
            );
        }
        let calls = call.map(|(name, input)| json!([{ "id": "c", "function": { "name": name, "arguments": input.to_string() } }]));
        let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": { "cached_tokens": 600, "cache_write_tokens": 100 } });
        let message = json!({ "role": "assistant", "content": text, "tool_calls": calls });
        Reply::Json(
            json!({ "model": "served", "choices": [{ "message": message }], "usage": usage }),
        )
    }
}

impl crate::project::Project {
    /// An `api` provider at this server. `keys` may set `api` and anything else.
    pub fn api(&self, server: &Server, keys: &str) -> &Self {
        let api = if keys.contains("api:") { "" } else { "api: openai," };
        self.config(&format!(
            "providers: {{ m: {{ {api} base_url: '{}/v1', model: m, {keys} }} }}\n",
            server.url
        ))
    }
}
