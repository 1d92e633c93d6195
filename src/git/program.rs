//! One call of the git program, and its output in the form that the caller needs.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;

use super::path_of;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::Process;
use crate::text;

#[derive(Clone)]
pub struct Git {
    process: Process,
    /// The first argument that is not a setting, for messages.
    verb: Option<String>,
}

impl Git {
    pub fn new(program: &Path, folder: &Path) -> Self {
        let git = Self { process: Process::new(program, folder), verb: None };
        git.config("gc.auto", "0")
            .config("maintenance.auto", "false")
            .config("core.fsmonitor", "false")
            // Messages are written and read as UTF-8, and git would label or convert them as the user has set.
            .config("i18n.commitEncoding", "UTF-8")
            .config("i18n.logOutputEncoding", "UTF-8")
            // Files are reset once git has them, so they must be on the disk by then.
            .config("core.fsync", "objects,reference")
            .config("core.fsyncMethod", "batch")
    }

    /// Also fixes the language of git's messages, and forbids prompts that nobody would see.
    pub fn without_hooks(self) -> Self {
        self.config("core.hooksPath", "/dev/null").env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C")
    }

    pub fn with_inherited_location(mut self) -> Self {
        self.process = self.process.with_inherited_git_location();
        self
    }

    /// For a command that writes. See [`Process::tied`].
    pub fn tied(mut self) -> Self {
        self.process = self.process.tied();
        self
    }

    /// Gives paths to a command that was told `-z --stdin`.
    pub fn input_paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.input(
            paths
                .into_iter()
                .flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"])
                .collect::<Vec<_>>()
                .concat(),
        )
    }

    /// Must come before the subcommand.
    pub fn config(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{key}="));
        setting.push(value);
        self.process = self.process.arg("-c").arg(setting);
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.verb.get_or_insert_with(|| arg.as_ref().to_string_lossy().into_owned());
        self.process = self.process.arg(arg);
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.process = self.process.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.process = self.process.input(bytes);
        self
    }

    pub fn into_process(self) -> Process {
        self.process
    }

    pub fn run(&self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.allowing(&[0]).map(|output| output.stdout)
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    pub fn oid<Id: From<String>>(&self) -> Result<Id> {
        self.text().map(Id::from)
    }

    pub fn path(&self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(path_of(bytes.strip_suffix(b"\n").unwrap_or(&bytes)))
    }

    /// The output of a command that was given `-z`.
    pub fn fields(&self) -> Result<Vec<Vec<u8>>> {
        Ok(self.bytes()?.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(<[u8]>::to_vec).collect())
    }

    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.fields()?.iter().map(|field| path_of(field)).collect())
    }

    /// For a question, to which git says "no" with exit code 1.
    pub fn answer(&self) -> Result<Option<String>> {
        let output = self.allowing(&[0, 1])?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned()))
    }

    pub fn allowing(&self, codes: &[i32]) -> Result<Output> {
        let output = self.process.output()?;
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(output);
        }
        let cause = text::last_lines(&String::from_utf8_lossy(&output.stderr), 6);
        let message = format!("git {} failed: {cause}", self.verb.as_deref().unwrap_or_default());
        Err(Error::new(Kind::Git, message, "fix what git names and try again; `git dual doctor` may tell more"))
    }
}
