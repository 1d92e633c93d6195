//! The agent's process and the protocol's connection to it, as one queue of events for the calling thread.
//!
//! Only that thread can tell whether it is interrupted, so nothing here makes it wait for the agent.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use agent_client_protocol::v1::schema::{
    CancelNotification, RequestPermissionRequest, RequestPermissionResponse, SessionId, SessionNotification,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as protocol, Client, JsonRpcMessage, Lines, UntypedMessage};
use futures::channel::mpsc as queue;
use futures::executor::block_on;
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::sys::error::{IoContext, Result};
use crate::sys::process::interrupt::Shield;
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{self, Ending, Flow, Follower, Process, Stream, Supervised, lines_in};

pub const TICK: Duration = Duration::from_millis(50);
/// How long an agent gets to exit once its input has closed. Some never do.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);
const QUEUE: usize = 64;

/// Those of the protocol come in the order in which the agent sent them.
pub enum Event {
    Update(Box<SessionNotification>),
    Permission(Box<RequestPermissionRequest>, Box<Responder<RequestPermissionResponse>>),
    /// To the last request.
    Response(protocol::Result<Value>),
    /// Lines that are no messages of the protocol, each with its line feed.
    Lines(Stream, String),
    Closed,
}

pub struct Link {
    connection: ConnectionTo<protocol::Agent>,
    events: Receiver<Event>,
    sender: SyncSender<Event>,
    /// `None` closes the agent's input.
    input: Sender<Option<String>>,
    must_end: Arc<AtomicBool>,
    following: JoinHandle<Result<Ending>>,
}

impl Link {
    pub fn start(process: Process, program: &Path, fence: &[OsString]) -> Result<Self> {
        let (their_input, pipe) = process::pipe().at("start", program)?;
        let input = write_in_the_background(pipe);
        let (sender, events) = mpsc::sync_channel(QUEUE);
        let (messages, incoming) = queue::channel(QUEUE);
        let connection = connect(input.clone(), incoming, sender.clone()).at("connect to", program)?;
        let must_end = Arc::<AtomicBool>::default();
        let process = process.input_from(their_input);
        let following = follow(process, fence.to_vec(), Arc::clone(&must_end), messages, sender.clone());
        Ok(Self { connection, events, sender, input, must_end, following })
    }

    /// The response is left as JSON, since agents in use still send fields that the protocol's types have dropped.
    pub fn request(&self, request: &impl JsonRpcMessage) -> protocol::Result<()> {
        let events = self.sender.clone();
        let request = self.connection.prepare_request(request.to_untyped_message()?);
        request.on_receiving_result(move |result: protocol::Result<Value>| async move {
            if !result.as_ref().is_err_and(is_closed) {
                let _ = events.send(Event::Response(result));
            }
            Ok(())
        })
    }

    pub fn cancel(&self, session: &SessionId) {
        // It fails only if the agent has gone already.
        let _ = self.connection.send_notification(CancelNotification::new(session.clone()));
    }

    /// Waits for one [`TICK`] at most.
    pub fn next_event(&self) -> Option<Event> {
        self.events.recv_timeout(TICK).ok()
    }

    /// Ends the agent with all that it started. Returns its exit code if it went by itself.
    pub fn end(self, on_lines: &mut dyn FnMut(&str)) -> Result<Option<i32>> {
        let _ = self.input.send(None);
        let closed_at = Instant::now();
        loop {
            let has_ended = self.following.is_finished();
            match self.events.recv_timeout(TICK / 10) {
                Ok(Event::Lines(_, block)) => on_lines(&block),
                Err(_) if has_ended => break,
                _ => {}
            }
            if !has_ended && closed_at.elapsed() > TIME_TO_EXIT {
                self.must_end.store(true, Ordering::Relaxed);
            }
        }
        match self.following.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(Ending::Exited(code)) => Ok(Some(code)),
            Err(err) if !self.must_end.load(Ordering::Relaxed) => Err(err),
            _ => Ok(None),
        }
    }
}

fn is_closed(err: &protocol::Error) -> bool {
    protocol::is_incoming_transport_closed(err) || protocol::is_connection_terminated(err)
}

/// A write blocks for as long as the agent does not read.
fn write_in_the_background(mut pipe: PipeWriter) -> Sender<Option<String>> {
    let (sender, lines) = mpsc::channel::<Option<String>>();
    std::thread::spawn(move || {
        while let Ok(Some(line)) = lines.recv()
            && pipe.write_all((line + "\n").as_bytes()).is_ok()
        {}
    });
    sender
}

fn follow(
    process: Process,
    fence: Vec<OsString>,
    must_end: Arc<AtomicBool>,
    messages: queue::Sender<String>,
    events: SyncSender<Event>,
) -> JoinHandle<Result<Ending>> {
    std::thread::spawn(move || {
        let _shield = Shield::until(must_end);
        let how = Supervised { mode: Mode::Detached, fence: &fence, timeout: Duration::MAX, log: None };
        process.follow_in_blocks(&how, &mut Sorter { messages, events }).map(|finished| finished.ending)
    })
}

/// Gives the protocol's messages to the connection, and all other lines to the calling thread.
struct Sorter {
    messages: queue::Sender<String>,
    events: SyncSender<Event>,
}

impl Sorter {
    fn send_others(&self, stream: Stream, others: &mut String) {
        if !others.is_empty() {
            let _ = self.events.send(Event::Lines(stream, std::mem::take(others)));
        }
    }
}

impl Follower for Sorter {
    fn read(&mut self, stream: Stream, block: &str) -> Flow {
        let mut others = String::new();
        for line in lines_in(block) {
            if stream == Stream::Out && is_a_message(line) {
                self.send_others(stream, &mut others);
                let _ = block_on(self.messages.send(line.to_owned()));
            } else if !line.trim().is_empty() {
                others.extend([line, "\n"]);
            }
        }
        self.send_others(stream, &mut others);
        Flow::Unchanged
    }
}

/// The connection would answer any other line with an error, which the agent does not expect.
fn is_a_message(line: &str) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: IgnoredAny,
    }
    line.trim_start().starts_with('{') && serde_json::from_str::<Envelope>(line).is_ok()
}

/// The connection lasts until the agent's output ends. It refuses every request but one for a permission.
fn connect(
    input: Sender<Option<String>>,
    incoming: queue::Receiver<String>,
    events: SyncSender<Event>,
) -> io::Result<ConnectionTo<protocol::Agent>> {
    let outgoing = futures::sink::unfold(input, |input, line: String| async move {
        let _ = input.send(Some(line));
        Ok::<_, io::Error>(input)
    });
    let (hand_over, connection) = mpsc::channel();
    std::thread::spawn(move || {
        let updates = events.clone();
        let permissions = events.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |message: UntypedMessage, _connection| {
                    // An update of a kind that is newer than this program is passed over.
                    if let Ok(update) = SessionNotification::parse_message(&message.method, &message.params) {
                        let _ = updates.send(Event::Update(Box::new(update)));
                    }
                    Ok(())
                },
                protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _connection| {
                    let _ = permissions.send(Event::Permission(Box::new(request), Box::new(responder)));
                    Ok(())
                },
                protocol::on_receive_request!(),
            );
        let transport = Lines::new(outgoing, incoming.map(Ok::<_, io::Error>));
        let served = block_on(client.connect_with(transport, async |connection: ConnectionTo<protocol::Agent>| {
            let _ = hand_over.send(connection.clone());
            connection.incoming_closed().await;
            Ok(())
        }));
        if let Err(err) = served {
            let _ = events.send(Event::Lines(Stream::Err, format!("the connection broke: {}\n", err.message)));
        }
        let _ = events.send(Event::Closed);
    });
    connection.recv().map_err(io::Error::other)
}
