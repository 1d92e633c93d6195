//! A model server on loopback that replays a list of steps, in the wire formats of Claude Code and Codex.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Step {
    /// Has the agent run a shell command with its own tool.
    Run(String),
    Say(&'static str),
    /// An HTTP status, given to every request from then on.
    Refuse(u16),
}

#[derive(Default)]
struct State {
    steps: VecDeque<Step>,
    requests: Vec<String>,
}

pub struct ScriptedModel {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl ScriptedModel {
    pub fn start(steps: Vec<Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { steps: steps.into(), ..State::default() }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || answer(&connection, &state));
            }
        });
        Self { url, state }
    }

    /// The bodies of the requests that took a step.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn answer(mut connection: &TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(connection);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    let (status, kind, payload) = match path {
        "/v1/messages" | "/v1/responses" => match (next_step(state, body), path) {
            ((_, Step::Refuse(status)), _) => {
                (status, "application/json", json!({"error": {"message": "refused"}}).to_string())
            }
            ((number, step), "/v1/messages") => (200, "text/event-stream", stream(&messages(number, &step))),
            ((number, step), _) => (200, "text/event-stream", stream(&responses(number, &step))),
        },
        _ => (404, "application/json", "{}".to_owned()),
    };
    let headers = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", payload.len());
    write!(connection, "HTTP/1.1 {status} Scripted\r\n{headers}\r\n\r\n{payload}")
}

fn next_step(state: &Mutex<State>, body: String) -> (usize, Step) {
    let mut state = state.lock().unwrap();
    state.requests.push(body);
    let step = state.steps.front().cloned().unwrap_or(Step::Refuse(400));
    state.steps.pop_front_if(|step| !matches!(step, Step::Refuse(_)));
    (state.requests.len(), step)
}

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

fn messages(number: usize, step: &Step) -> Vec<Value> {
    let (block, delta, reason) = match step {
        Step::Run(command) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
            "tool_use",
        ),
        Step::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Step::Refuse(_) => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 1});
    let message =
        json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(number: usize, step: &Step) -> Vec<Value> {
    let item = match step {
        Step::Run(command) => {
            let arguments = json!({"cmd": command}).to_string();
            json!({"type": "function_call", "call_id": format!("call_{number}"), "name": "exec_command", "arguments": arguments})
        }
        Step::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Step::Refuse(_) => unreachable!(),
    };
    let (id, usage) =
        (format!("resp_{number}"), json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}));
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}
