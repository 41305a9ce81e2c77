//! A loopback server that gives one answer, in whichever of the three APIs it is asked.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

pub const ANSWER: &str = "Use pnpm add to install it, and then run the tests.";

/// Gives its URL.
pub fn start(delay: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve(&stream, delay));
        }
    });
    url
}

/// Answers each request on one kept-alive connection.
fn serve(mut stream: &TcpStream, delay: Duration) -> Option<()> {
    let mut reader = BufReader::with_capacity(1 << 16, stream);
    stream.set_nodelay(true).ok()?;
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
        }
        let head = head.to_lowercase();
        let length: u64 =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
        std::io::copy(&mut (&mut reader).take(length), &mut std::io::sink()).ok()?;
        std::thread::sleep(delay);
        let body = reply(&head, length / 4).to_string();
        let head = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()?;
    }
}

fn reply(head: &str, tokens: u64) -> Value {
    let usage = json!({ "input_tokens": tokens, "output_tokens": 12 });
    if head.contains("/responses ") {
        let content = json!([{ "type": "output_text", "text": ANSWER }]);
        let output = json!([{ "type": "message", "role": "assistant", "content": content }]);
        return json!({ "model": "m", "status": "completed", "output": output, "usage": usage });
    }
    if head.contains("/messages ") {
        let content = json!([{ "type": "text", "text": ANSWER }]);
        return json!({ "model": "m", "stop_reason": "end_turn", "content": content, "usage": usage });
    }
    let usage =
        json!({ "prompt_tokens": tokens, "completion_tokens": 12, "total_tokens": tokens + 12 });
    let message = json!({ "role": "assistant", "content": ANSWER });
    json!({ "model": "m", "choices": [{ "message": message, "finish_reason": "stop" }], "usage": usage })
}
