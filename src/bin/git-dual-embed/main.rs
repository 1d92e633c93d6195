//! `git-dual-embed MODEL_FOLDER`: text in, vectors out, over JSON lines. It also downloads the model's files.
//!
//! `git-dual` starts it, and keeps the policy: which files, their checksums, deadlines, and how many copies run.
//! It exits as soon as its input ends, even in the middle of a request, so it never outlives its parent.

mod download;
mod model;
#[path = "../../memory/embed_program/protocol.rs"]
mod protocol;
#[path = "../../sys/tls.rs"]
mod tls;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use serde::Serialize;

use self::model::Model;
use self::protocol::{Greeting, PROGRAM, Reply, Request, VERSION};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.as_slice() {
        [flag] if flag == "--version" => writeln!(io::stdout(), "{PROGRAM} {VERSION}").map_err(Into::into),
        [folder] if !folder.as_encoded_bytes().starts_with(b"-") => serve(Path::new(folder)),
        _ => Err("this program is for `git dual` to start; try `git dual route`".into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            let _ = writeln!(io::stderr(), "error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn serve(folder: &Path) -> Result<()> {
    // The parent does not read standard error.
    std::panic::set_hook(Box::new(|panic| {
        let cause = panic.payload_as_str().unwrap_or("no cause is known");
        let _ = send(&Reply::Failed(format!("{PROGRAM} crashed: {cause}")));
    }));
    send(&Greeting { version: VERSION.into() })?;
    let mut model = Model::new(folder);
    for line in read_input() {
        let reply = answer(&line, folder, &mut model).unwrap_or_else(|cause| Reply::Failed(cause.to_string()));
        send(&reply)?;
    }
    Ok(())
}

fn answer(line: &str, folder: &Path, model: &mut Model) -> Result<Reply> {
    match serde_json::from_str(line)? {
        Request::Embed { text } => Ok(Reply::Vector(model.embed(&text)?)),
        Request::Download { url, file, most_bytes } => {
            download::download(&url, &folder.join(file), most_bytes, |bytes| send(&Reply::Received(bytes)))?;
            Ok(Reply::Downloaded)
        }
    }
}

/// Reads on a thread of its own, which notices the end of the input while a request is being worked on.
fn read_input() -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
        std::process::exit(0);
    });
    lines
}

fn send(message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(io::stdout().write_all(&line)?)
}
