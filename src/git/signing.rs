//! What git's config says about signing with ssh.

use std::path::{Path, PathBuf};

use super::{Repo, path_of};
use crate::sys::error::Result;

/// The key for receipts, in any form that `user.signingKey` takes. An empty one leaves them unsigned.
pub const KEY_SETTING: &str = "dual.signingKey";

pub enum SigningKey {
    /// A path, or a public key.
    Named(String),
    /// Its first line of output is a public key.
    FromCommand(String),
    /// The user signs with ssh, and has named no key.
    Missing,
}

impl Repo {
    /// `None` if receipts are not to be signed.
    pub fn signing_key(&self, checkout: &Path) -> Result<Option<SigningKey>> {
        let setting = |key, kind| self.git_in(checkout).args(["config", kind, key]).answer();
        if let Some(key) = setting(KEY_SETTING, "--type=path")? {
            return Ok((!key.is_empty()).then_some(SigningKey::Named(key)));
        }
        if setting("gpg.format", "--no-type")?.as_deref() != Some("ssh")
            || setting("commit.gpgSign", "--type=bool")?.as_deref() != Some("true")
        {
            return Ok(None);
        }
        if let Some(key) = setting("user.signingKey", "--type=path")? {
            return Ok(Some(SigningKey::Named(key)));
        }
        let command = setting("gpg.ssh.defaultKeyCommand", "--no-type")?;
        Ok(Some(command.map_or(SigningKey::Missing, SigningKey::FromCommand)))
    }

    pub fn ssh_signing_program(&self, checkout: &Path) -> Result<String> {
        let configured = self.git_in(checkout).args(["config", "--type=path", "gpg.ssh.program"]).answer()?;
        Ok(configured.unwrap_or_else(|| "ssh-keygen".into()))
    }

    /// The private keys that the config leads to. Given a public key, ssh-keygen also tries the file beside it.
    pub fn signing_key_files(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        let search = ["config", "-z", "--type=path", "--get-regexp", r"^(dual|user)\.signingkey$"];
        let output = self.git_in(checkout).args(search).allowing(&[0, 1])?.stdout;
        let values = output.split(|byte| *byte == 0).filter_map(|entry| entry.splitn(2, |byte| *byte == b'\n').nth(1));
        let private = values.map(|value| {
            let stem = value.strip_suffix(b"-cert.pub").or_else(|| value.strip_suffix(b".pub"));
            checkout.join(path_of(stem.unwrap_or(value)))
        });
        Ok(private.filter(|file| file.is_file()).collect())
    }
}
