//! The embedding model's files, in the cache that Hugging Face's own clients use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::embed_program::{self, EmbedProgram, Reply, Request, unavailable};
use crate::sys::error::{IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::progress::Progress;
use crate::text;

const MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
/// Each with its size and SHA-256.
const FILES: [(&str, u64, &str); 5] = [
    ("config.json", 650, "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7"),
    ("special_tokens_map.json", 125, "b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3"),
    ("tokenizer_config.json", 366, "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3"),
    ("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("onnx/model.onnx", 90_387_606, "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"),
];
/// How long the server may be silent.
const PATIENCE: Duration = Duration::from_secs(15);

pub fn folder() -> PathBuf {
    let cache = || files::path_from_env("XDG_CACHE_HOME").or_else(|| Some(files::user_home()?.join(".cache")));
    let home = || files::path_from_env("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
    let hub =
        files::path_from_env("HF_HUB_CACHE").unwrap_or_else(|| home().unwrap_or_else(std::env::temp_dir).join("hub"));
    hub.join(format!("models--{}/snapshots/{REVISION}", MODEL.replace('/', "--")))
}

/// Whether the files are here, and so is the program that runs them.
pub fn is_present() -> bool {
    FILES.iter().all(|(name, size, _)| has_size(&folder().join(name), *size)) && embed_program::find().is_ok()
}

/// Starts `git-dual-embed`, to learn whether it is installed, runs and has our version.
pub fn check_program() -> Result<()> {
    EmbedProgram::start(&folder()).map(drop)
}

pub fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
}

/// The files that are there and fail their checksum.
pub fn damaged() -> Vec<PathBuf> {
    let is_damaged =
        |name: &str, sum: &str| std::fs::read(folder().join(name)).is_ok_and(|bytes| text::digest(bytes) != sum);
    FILES.iter().filter(|(name, _, sum)| is_damaged(name, sum)).map(|(name, ..)| folder().join(name)).collect()
}

/// Fetches what is missing. A file appears only whole, and only with the right checksum.
pub fn fetch(progress: &dyn Progress) -> Result<()> {
    embed_program::find()?;
    for (name, size, sum) in FILES.iter().filter(|(name, size, _)| !has_size(&folder().join(name), *size)) {
        if is_offline() {
            return Err(unavailable("HF_HUB_OFFLINE is set"));
        }
        let fetched = fetch_one(name, *size, sum, progress);
        progress.rest(MODEL);
        fetched.map_err(|err| if err.kind == Kind::Io { unavailable(err) } else { err })?;
    }
    Ok(())
}

fn fetch_one(name: &str, size: u64, sum: &str, progress: &dyn Progress) -> Result<()> {
    let hub = std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
    let url = format!(
        "{}/{MODEL}/resolve/{REVISION}/{name}",
        hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/')
    );
    let file = folder().join(name);
    files::make_parent(&file)?;
    let draft = tempfile::NamedTempFile::new_in(folder()).at("write", &file)?;
    let draft_name = draft.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut program = EmbedProgram::start(&folder())?;
    program.send(&Request::Download { url, file: draft_name, most_bytes: size + 1 })?;
    loop {
        match program.receive(PATIENCE)? {
            Some(Reply::Received(bytes)) => {
                let percent = bytes * 100 / size;
                progress.activity(MODEL, &format!("downloading {name}, {percent}% of {:.1} MB", size as f64 / 1e6));
            }
            Some(Reply::Downloaded) => break,
            Some(_) => return Err(program.unreadable()),
            None => return Err(unavailable("its server does not answer")),
        }
    }
    let content = std::fs::read(draft.path()).at("read", draft.path())?;
    if text::digest(content) != sum {
        return Err(unavailable(format!("{name} came with the wrong checksum")));
    }
    draft.persist(&file).map(drop).map_err(|err| err.error).at("write", &file)
}

fn has_size(file: &Path, size: u64) -> bool {
    file.metadata().is_ok_and(|data| data.len() == size)
}
