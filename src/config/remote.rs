//! `[remote]`: where jobs for other machines are left, and the programs that get them run.

use std::path::Path;

use serde::Deserialize;

use crate::text::secret;

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "Written")]
pub struct RemoteSettings {
    exchange: String,
    /// Without it, agents run at home.
    pub runner: Option<Vec<String>>,
    /// Without it, gates run at home.
    pub gate_runner: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("anyOf" = [{ "required": ["runner"] }, { "required": ["gate_runner"] }])))]
#[serde(deny_unknown_fields)]
struct Written {
    /// The address or path of the git repository through which jobs travel. It must not hold a login. A relative path
    /// starts at your checkout.
    exchange: String,
    /// The program and arguments that get an agent's round run on a worker. One argument must hold `{job}`, which
    /// stands for the job. `{exchange}` stands for the exchange.
    ///
    /// Default: agents run on this machine.
    runner: Option<Vec<String>>,
    /// The program and arguments that get the gates run on a worker, written as for `runner`.
    ///
    /// Default: gates run on this machine.
    gate_runner: Option<Vec<String>>,
}

impl RemoteSettings {
    /// A relative path counts from the checkout. Anything else stays as it was written.
    pub fn exchange(&self, home: &Path) -> String {
        let is_a_relative_path = !self.exchange.contains(':') && !self.exchange.starts_with(['/', '~']);
        if !is_a_relative_path {
            return self.exchange.clone();
        }
        let path = home.join(&self.exchange);
        path.canonicalize().unwrap_or(path).to_string_lossy().into_owned()
    }
}

impl TryFrom<Written> for RemoteSettings {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { exchange, runner, gate_runner } = written;
        let exchange = exchange.trim().to_owned();
        if exchange.is_empty() || exchange.starts_with('-') || exchange.contains(char::is_control) {
            return Err("`exchange` must be the address or the path of a git repository".into());
        }
        if secret::without_url_logins(&exchange) != exchange {
            let cause = "`exchange` must hold no login, since the runner's command line and logs show it";
            return Err(format!("{cause}; give each machine a credential helper or an ssh key"));
        }
        if runner.is_none() && gate_runner.is_none() {
            return Err("[remote] needs a `runner`, a `gate_runner` or both".into());
        }
        for (key, words) in [("runner", &runner), ("gate_runner", &gate_runner)] {
            if words.as_ref().is_some_and(|words| !words.iter().skip(1).any(|word| word.contains("{job}"))) {
                return Err(format!("`{key}` must be a program and its arguments, one of which has {{job}} in it"));
            }
        }
        Ok(Self { exchange, runner, gate_runner })
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn settings_that_cannot_work_are_refused() {
        for (table, expected) in [
            ("exchange = 'x'", "needs a `runner`"),
            ("runner = ['a', '{job}']", "missing field `exchange`"),
            ("exchange = '--upload-pack=x'\nrunner = ['a', '{job}']", "must be the address"),
            ("exchange = 'https://me:word@host/x'\nrunner = ['a', '{job}']", "must hold no login"),
            ("exchange = 'x'\ngate_runner = ['ssh host {job}']", "`gate_runner` must be a program and"),
        ] {
            let message = Config::parse(&format!("[remote]\n{table}")).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
