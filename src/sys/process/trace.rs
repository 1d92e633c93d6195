//! Tells the diagnostic log of each process: its command line, its folder, how it ended and how long it took.
//!
//! Its environment, its input and its output never go there.

use std::borrow::Cow;
use std::path::Path;
use std::time::Instant;

use super::{Ending, Process};
use crate::sys::error::Result;
use crate::text::{self, secret};

const LONGEST_ARGUMENT: usize = 200;
const MOST_ARGUMENTS: usize = 60;

impl Process {
    /// For a process that may take long, so that the log of a run that hangs or is killed names it.
    pub(super) fn log_start(&self) {
        tracing::debug!(folder = %self.folder.display(), "starting {}", self.command_line());
    }

    /// Calls `run`, which runs this process to its end, and logs the outcome.
    pub(super) fn logged<T>(&self, run: impl FnOnce() -> Result<T>, ending: impl Fn(&T) -> Ending) -> Result<T> {
        let started = Instant::now();
        let result = run();
        let folder = self.folder.display();
        let time = format_args!("{} ms", started.elapsed().as_millis());
        match &result {
            Ok(value) => tracing::debug!(%folder, status = status(ending(value)), time, "ran {}", self.command_line()),
            Err(err) => {
                let error: &dyn std::error::Error = err;
                tracing::debug!(%folder, time, error, "could not finish {}", self.command_line());
            }
        }
        result
    }

    fn command_line(&self) -> String {
        let is_git = Path::new(&self.program).ends_with("git");
        let mut words = vec![shown(&self.program.to_string_lossy())];
        let mut settings = 0;
        let mut previous = Cow::default();
        let mut arguments = self.args.iter().map(|argument| argument.to_string_lossy()).peekable();
        while words.len() <= MOST_ARGUMENTS
            && let Some(argument) = arguments.next()
        {
            // Every call of git has the same long row of settings, which would bury the subcommand.
            if is_git && argument == "-c" && arguments.next_if(|setting| setting.contains('=')).is_some() {
                settings += 1;
                continue;
            }
            if is_secret_value(&previous, &argument) {
                words.push(secret::REDACTED.to_owned());
            } else {
                words.push(shown(&argument));
            }
            previous = argument;
        }
        if settings > 0 {
            words.insert(1, format!("[{}]", text::count(settings, "setting")));
        }
        if arguments.len() > 0 {
            words.push(format!("[and {} more]", arguments.len()));
        }
        words.join(" ")
    }
}

fn status(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exit {code}"),
        Ending::TimedOut => "timed out".to_owned(),
        Ending::Stopped => "stopped".to_owned(),
    }
}

/// In `--api-key VALUE`, only the option shows that the value is a credential.
fn is_secret_value(option: &str, value: &str) -> bool {
    let takes_value = option.starts_with('-') && !option.contains('=');
    takes_value && secret::find(&format!("{option}={value}")).is_some()
}

/// Redaction comes before the cut and the quotes, since either could make a secret unrecognisable.
fn shown(argument: &str) -> String {
    let redacted = secret::redact(&text::sanitize_for_terminal(argument));
    let short = text::clip(&redacted, LONGEST_ARGUMENT);
    let is_plain = !short.is_empty() && short.chars().all(|c| c.is_alphanumeric() || "-_=+.,:/@%".contains(c));
    if is_plain { short } else { shell_words::quote(&short).into_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::secret::tests::noise;

    fn line(program: &str, arguments: &[&str]) -> String {
        Process::new(program, Path::new("/")).args(arguments).command_line()
    }

    #[test]
    fn the_settings_of_git_are_counted() {
        assert_eq!(line("/bin/git", &["-c", "a.b=1", "-c", "c.d=2", "status"]), "/bin/git [2 settings] status");
    }

    #[test]
    fn a_shell_script_is_quoted() {
        assert_eq!(line("sh", &["-c", "A=1 make test"]), "sh -c 'A=1 make test'");
    }

    #[test]
    fn a_secret_is_known_by_its_option() {
        assert_eq!(line("agent", &["--api-key", &noise(32)]), "agent --api-key [redacted]");
    }

    #[test]
    fn the_cut_leaves_no_part_of_a_secret() {
        let argument = format!("{} ghp_{}", "a".repeat(LONGEST_ARGUMENT - 20), noise(36));
        assert!(!line("agent", &[&argument]).contains("ghp_"));
    }

    #[test]
    fn a_long_list_of_arguments_is_cut() {
        assert!(line("ls", &["file"; MOST_ARGUMENTS + 5]).ends_with("file [and 5 more]"));
    }
}
