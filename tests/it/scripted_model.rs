//! A model server on loopback that replays a list of steps, in the four wire formats of the built-in agents.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

const ANSWER_TOOL: &str = "StructuredOutput";

#[derive(Clone)]
pub enum Step {
    /// Has the agent run a shell command with its own tool.
    Run(String),
    /// Has the agent call one of its tools by name.
    Tool(&'static str, Value),
    Say(String),
    /// Gives the JSON where the request has a schema for the answer, and else says the text.
    Answer(Value, String),
    /// Makes the step from the request.
    From(fn(&str) -> Step),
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
    let wire: Option<fn(usize, &Step) -> Vec<Value>> = match path {
        "/v1/messages" => Some(messages),
        "/v1/responses" => Some(responses),
        "/v1/chat/completions" => Some(chat),
        _ if path.ends_with(":streamGenerateContent") => Some(gemini),
        _ => None,
    };
    let is_streamed =
        !path.contains("chat") || serde_json::from_str::<Value>(&body).is_ok_and(|body| body["stream"] == true);
    let (status, kind, payload) = match wire.map(|wire| (wire, next_step(state, body))) {
        None => (404, "application/json", "{}".to_owned()),
        Some((_, (_, Step::Refuse(status)))) => {
            let message = if status == 429 { "Too Many Requests" } else { "refused" };
            (status, "application/json", json!({"error": {"message": message, "code": status}}).to_string())
        }
        Some((wire, (number, step))) if is_streamed => (200, "text/event-stream", stream(&wire(number, &step))),
        Some((wire, (number, step))) => {
            (200, "application/json", wire(number, &step)[0].to_string().replace("\"delta\"", "\"message\""))
        }
    };
    let headers = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", payload.len());
    write!(connection, "HTTP/1.1 {status} Scripted\r\n{headers}\r\n\r\n{payload}")
}

fn next_step(state: &Mutex<State>, body: String) -> (usize, Step) {
    let mut state = state.lock().unwrap();
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let has_answer_tool = request["tools"].as_array().into_iter().flatten().any(|tool| tool["name"] == ANSWER_TOOL);
    let step = match state.steps.front().cloned().unwrap_or(Step::Refuse(400)) {
        Step::From(make) => make(&body),
        Step::Answer(fields, _) if has_answer_tool => Step::Tool(ANSWER_TOOL, fields),
        Step::Answer(fields, _) if request["text"]["format"]["schema"].is_object() => Step::Say(fields.to_string()),
        Step::Answer(_, text) => Step::Say(text),
        step => step,
    };
    state.requests.push(body);
    state.steps.pop_front_if(|step| !matches!(step, Step::Refuse(_)));
    (state.requests.len(), step)
}

fn stream(events: &[Value]) -> String {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect()
}

/// The tool that a step calls and its arguments, or else what it says. `shell` names the shell tool and its key.
fn action<'a>(step: &'a Step, shell: [&'a str; 2]) -> Result<(&'a str, Value), &'a str> {
    match step {
        Step::Run(command) => Ok((shell[0], json!({shell[1]: command}))),
        Step::Tool(name, arguments) => Ok((name, arguments.clone())),
        Step::Say(text) => Err(text),
        Step::Answer(..) | Step::From(_) | Step::Refuse(_) => unreachable!(),
    }
}

fn messages(number: usize, step: &Step) -> Vec<Value> {
    let (block, delta, reason) = match action(step, ["Bash", "command"]) {
        Ok((name, arguments)) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        Err(text) => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn"),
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
    let call_id = format!("call_{number}");
    let item = match action(step, ["exec_command", "cmd"]) {
        Ok((name, Value::String(input))) => {
            json!({"type": "custom_tool_call", "call_id": call_id, "name": name, "input": input})
        }
        Ok((name, arguments)) => {
            json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string()})
        }
        Err(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let id = format!("resp_{number}");
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn chat(number: usize, step: &Step) -> Vec<Value> {
    let (delta, reason) = match action(step, ["bash", "command"]) {
        Ok((name, arguments)) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": format!("call_{number}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        Err(text) => (json!({"role": "assistant", "content": text}), "stop"),
    };
    let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120});
    vec![json!({"id": format!("chat_{number}"), "created": 1, "model": "m", "choices": [choice], "usage": usage})]
}

fn gemini(_: usize, step: &Step) -> Vec<Value> {
    let part = match action(step, ["run_shell_command", "command"]) {
        Ok((name, arguments)) => json!({"functionCall": {"name": name, "args": arguments}}),
        Err(text) => json!({"text": text}),
    };
    let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}
