//! Tells why git failed on the network, and what to do next. Git has only its English words for that.

use super::Remote;
use super::connection::Outcome;
use crate::sys::error::{Error, Kind};
use crate::sys::process::Ending;
use crate::text;

/// How git ends when it cannot go on, as opposed to a ref that was refused.
const FATAL: Ending = Ending::Exited(128);

const NO_WEB_LOGIN: &[&str] = &[
    "could not read username",
    "could not read password",
    "authentication failed",
    "unable to get password",
    "error: 401",
];
/// What an account gets that may not push to the repository, or may not see it.
const WRONG_WEB_LOGIN: &[&str] = &["error: 403", "' not found"];
const NO_SSH_LOGIN: &[&str] = &["permission denied (", "too many authentication failures"];
const NO_WRITE_ACCESS: &[&str] =
    &["error: 403", "denied to ", "permission denied for writing", "not allowed to push code to this project"];
const PROTECTED: &[&str] = &["protected", "rule violations"];
const CUT_OFF: &[&str] = &["rpc failed", "hung up unexpectedly", "unexpected disconnect", "[remote failure]"];

pub(super) fn lacks_a_web_login(outcome: &Outcome) -> bool {
    if outcome.ending == FATAL {
        return outcome.says(NO_WEB_LOGIN) || outcome.says(WRONG_WEB_LOGIN);
    }
    // Gitea lets a reader begin a push, and then refuses the ref.
    !outcome.succeeded() && outcome.says(&["permission denied for writing"])
}

pub(super) fn is_about_a_local_ref(outcome: &Outcome) -> bool {
    !outcome.succeeded() && outcome.says(&["cannot lock ref", "unable to update local ref", "fetching ref "])
}

pub(super) fn of_connection(remote: &Remote, outcome: &Outcome) -> Error {
    let name = &remote.name;
    let words = outcome.last_words();
    let try_it = format!("`git ls-remote {name}`");
    let logged_out = |hint: String| Error::new(Kind::ForgeLoggedOut, format!("cannot log in to {name}: {words}"), hint);
    if outcome.ending == Ending::TimedOut {
        let hint = format!("see whether {try_it} answers and whether a hook waits for input, then run this again");
        Error::new(Kind::ForgeUnreachable, format!("git did not finish with {name} in time"), hint)
    } else if outcome.says(&["host key verification failed"]) {
        logged_out(format!("run {try_it} in a terminal and check the host's key, then run this again"))
    } else if outcome.says(NO_SSH_LOGIN) {
        logged_out(format!("load your key with `ssh-add`, so that {try_it} asks nothing, then run this again"))
    } else if outcome.says(NO_WEB_LOGIN) || outcome.says(&["error: 403"]) {
        logged_out(match remote.login {
            Some(_) => "renew GITEA_TOKEN, or for GitHub run `gh auth login`, then run this again".to_owned(),
            None => format!("set up a credential helper, so that {try_it} asks nothing, then run this again"),
        })
    } else if outcome.says(&["error: 429"]) {
        Error::new(Kind::ForgeRateLimited, format!("{name} has had too many requests"), "run this again later")
    } else if outcome.says(&["repository not found", "' not found"]) {
        let hint = format!("check the address in `git remote get-url {name}`, and that your account can see it");
        Error::new(Kind::ForgeRefused, format!("{name} shows no such repository: {words}"), hint)
    } else {
        let hint = format!("check your network and that {try_it} answers, then run this again");
        Error::new(Kind::ForgeUnreachable, format!("cannot reach {name}: {words}"), hint)
    }
}

pub(super) fn of_fetch(remote: &Remote, outcome: &Outcome) -> Error {
    let message = format!("cannot fetch from {}: {}", remote.name, outcome.last_words());
    if outcome.says(&["couldn't find remote ref"]) {
        Error::new(Kind::ForgeRefused, message, "push that branch first, or run this again if it was just deleted")
    } else if is_about_a_local_ref(outcome) || outcome.says(&["no space left on device", "refusing to fetch into"]) {
        Error::new(Kind::Git, message, "fix what git names, then run this again")
    } else {
        of_connection(remote, outcome)
    }
}

/// `refusal` is git's summary for the ref, if the server got as far as refusing it.
pub(super) fn of_push(remote: &Remote, name: &str, refusal: Option<&str>, outcome: &Outcome) -> Error {
    let name = name.strip_prefix("refs/heads/").unwrap_or(name);
    let rejected = |who: &str, hint: &str| {
        Error::new(Kind::PushRejected, format!("{who} refused the push of {name}:\n{}", outcome.last_words()), hint)
    };
    let server = &remote.name;
    let is_by_a_hook = refusal.is_none() && outcome.ending == Ending::Exited(1) && !outcome.says(CUT_OFF);
    if is_by_a_hook {
        rejected("your pre-push hook", "fix what the hook names, then run this again")
    } else if outcome.says(NO_WRITE_ACCESS) {
        rejected(server, "ask for write access, or add your fork as a remote and name it as `remote` under [forge]")
    } else if outcome.says(&["does not support push options"]) {
        rejected(server, "it is not GitLab, so set `kind` under [forge] in the config")
    } else if outcome.says(&["http 413"]) {
        rejected(server, "the push is too large for the server or its proxy; push over ssh, or have the limit raised")
    } else if refusal.is_none() || outcome.says(CUT_OFF) {
        of_connection(remote, outcome)
    } else if outcome.says(PROTECTED) {
        let hint = format!("meet the rule that it names, or have the protection changed to allow pushes to {name}");
        rejected(server, &hint)
    } else {
        rejected(server, "fix what it names, then run this again")
    }
}

impl Outcome {
    pub(super) fn says(&self, phrases: &[&str]) -> bool {
        let lower = self.messages.to_lowercase();
        phrases.iter().any(|phrase| lower.contains(phrase))
    }

    /// Without the lines that every failure has.
    pub(super) fn last_words(&self) -> String {
        const STOCK: &[&str] = &[
            "To ",
            "error: failed to push some refs",
            "fatal: Could not read from remote",
            "Please make sure you",
            "and the repository",
        ];
        let is_stock =
            |line: &str| matches!(line, "Done" | "remote:") || STOCK.iter().any(|start| line.starts_with(start));
        let lines = self.messages.lines().map(str::trim_end).filter(|line| !is_stock(line));
        let lines =
            lines.map(|line| if line.starts_with("!\t") { line.rsplit('\t').next().unwrap_or(line) } else { line });
        text::last_lines(&text::join_lines(lines.map(str::to_owned)), 12)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_of_a_push_has_its_kind() {
        for (code, messages, kind) in [
            (128, "git@a.example: Permission denied (publickey).", Kind::ForgeLoggedOut),
            (128, "Host key verification failed.", Kind::ForgeLoggedOut),
            (128, "ssh: connect to host a.example port 22: Connection refused", Kind::ForgeUnreachable),
            (128, "fatal: unable to access 'a': The requested URL returned error: 502", Kind::ForgeUnreachable),
            (128, "fatal: unable to access 'a': The requested URL returned error: 429", Kind::ForgeRateLimited),
            (128, "ERROR: Permission to a/b.git denied to me.", Kind::PushRejected),
            (128, "ERROR: Repository not found.", Kind::ForgeRefused),
            (1, "error: RPC failed; HTTP 413 curl 22", Kind::PushRejected),
            (1, "error: RPC failed; curl 56 Recv failure", Kind::ForgeUnreachable),
            (1, "test_login: authentication failed\nerror: failed to push some refs to 'a'", Kind::PushRejected),
        ] {
            let outcome = Outcome { ending: Ending::Exited(code), stdout: String::new(), messages: messages.into() };
            let remote = Remote::new("origin", "/".as_ref());
            assert_eq!(of_push(&remote, "refs/heads/b", None, &outcome).kind, kind, "{messages}");
        }
    }
}
