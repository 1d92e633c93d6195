//! Signs and verifies with `ssh-keygen`, as git does for commits, but never with a prompt.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::envelope::Envelope;
use crate::git::Repo;
use crate::git::signing::{KEY_SETTING, SigningKey};
use crate::model::CommitId;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Flow, Process, Stream, Supervised};
use crate::text;

pub const SIGNERS_FILE: &str = ".verify/allowed_signers";
/// It keeps a commit's signature from serving as a receipt's.
const NAMESPACE: &str = "git-dual-receipt";
/// Time to touch a hardware key, or to approve in a key manager.
const PATIENCE: Duration = Duration::from_secs(60);
/// Each costs a process, and anyone can add some.
const MOST_SIGNATURES: usize = 4;

pub struct Signer<'a> {
    repo: &'a Repo,
    checkout: &'a Path,
    /// A path, or a public key.
    key: String,
}

impl<'a> Signer<'a> {
    /// `None` if the user does not sign receipts.
    pub fn find(repo: &'a Repo, checkout: &'a Path) -> Result<Option<Self>> {
        let key = match repo.signing_key(checkout)? {
            None => return Ok(None),
            Some(SigningKey::Named(key)) => key,
            Some(SigningKey::FromCommand(command)) => default_key(&command, checkout)?,
            Some(SigningKey::Missing) => return Err(cannot_sign("user.signingKey is not set")),
        };
        Ok(Some(Self { repo, checkout, key }))
    }

    pub fn sign(&self, envelope: Envelope) -> Result<Envelope> {
        let scratch = self.repo.scratch()?;
        let message = scratch.path().join("receipt");
        files::write(&message, envelope.signed_bytes())?;
        let program = Process::new(self.repo.ssh_signing_program(self.checkout)?, self.checkout);
        let mut sign = program.args(["-Y", "sign", "-n", NAMESPACE, "-f"]);
        if let Some(public) = public_key(&self.key) {
            let file = scratch.path().join("key.pub");
            files::write(&file, public)?;
            sign = sign.arg(file).arg("-U");
        } else {
            sign = sign.arg(&self.key);
        }
        run_unattended(sign.arg(&message))?;
        let signature = std::fs::read(message.with_extension("sig")).ok().filter(|signature| !signature.is_empty());
        Ok(envelope.with_signature(&signature.ok_or_else(|| cannot_sign("the signing program wrote no signature"))?))
    }
}

/// The two spellings by which git tells a key from a path.
fn public_key(setting: &str) -> Option<&str> {
    setting.strip_prefix("key::").or(setting.starts_with("ssh-").then_some(setting))
}

fn default_key(command: &str, checkout: &Path) -> Result<String> {
    let words = shell_words::split(command).unwrap_or_default();
    let no_key = || cannot_sign("gpg.ssh.defaultKeyCommand gave no key");
    let (program, arguments) = words.split_first().ok_or_else(no_key)?;
    let lines = run_unattended(Process::new(program, checkout).args(arguments))?;
    lines.into_iter().next().filter(|line| public_key(line).is_some()).ok_or_else(no_key)
}

/// Returns the lines of its output. With no terminal and no askpass program, a request for a passphrase fails at once.
fn run_unattended(process: Process) -> Result<Vec<String>> {
    let how = Supervised { mode: Mode::Detached, fence: &[], timeout: PATIENCE, log: None };
    let mut lines = Vec::new();
    let finished = process.env("SSH_ASKPASS_REQUIRE", "never").follow(&how, &mut |stream, line| {
        if stream == Stream::Out {
            lines.push(line.to_owned());
        }
        Flow::Unchanged
    })?;
    match finished.ending {
        Ending::Exited(0) => Ok(lines),
        Ending::TimedOut => Err(cannot_sign("the signing program gave no answer within a minute")),
        _ => Err(cannot_sign(&text::last_lines(&finished.output, 6))),
    }
}

fn cannot_sign(cause: &str) -> Error {
    let hint = format!(
        "load the key with `ssh-add`, or name one that needs no passphrase with `git config {KEY_SETTING} PATH`, \
         then run this again; the work is kept"
    );
    Error::new(Kind::CommitFailed, format!("cannot sign the receipt: {cause}"), hint)
}

pub struct AllowedSigners {
    program: PathBuf,
    scratch: tempfile::TempDir,
}

impl AllowedSigners {
    /// Those that `commit` lists.
    pub fn at(repo: &Repo, commit: &CommitId) -> Result<Self> {
        let Some(entry) = repo.entry(commit, SIGNERS_FILE.as_ref())?.filter(|entry| entry.is_file()) else {
            let message = format!("{}, where the range starts, has no {SIGNERS_FILE}", commit.short());
            let hint = "commit that file on the target branch, and start the range at a commit that has it";
            return Err(Error::new(Kind::Config, message, hint));
        };
        // A signing program, such as a key manager's, need not be able to verify.
        let program = which::which("ssh-keygen")
            .map_err(|_| Error::new(Kind::Io, "ssh-keygen is not on PATH", "install OpenSSH's client"))?;
        let scratch = tempfile::tempdir().at("write in", &std::env::temp_dir())?;
        files::write(&scratch.path().join("signers"), repo.blob(&entry.oid)?)?;
        Ok(Self { program, scratch })
    }

    /// The name of an allowed signer whose signature of the envelope is good.
    pub fn signer_of(&self, envelope: &Envelope) -> Result<Option<String>> {
        let keygen = |verb| {
            Process::new(&self.program, self.scratch.path()).args(["-Y", verb, "-f", "signers", "-s", "signature"])
        };
        for signature in envelope.signatures().take(MOST_SIGNATURES) {
            files::write(&self.scratch.path().join("signature"), signature)?;
            // This goes by the key alone, and checks no signature.
            let names = keygen("find-principals").output()?.stdout;
            for name in String::from_utf8_lossy(&names).lines() {
                let verify = keygen("verify").args(["-n", NAMESPACE, "-I", name]).input(envelope.signed_bytes());
                if verify.output()?.status.success() {
                    return Ok(Some(name.to_owned()));
                }
            }
        }
        Ok(None)
    }
}
