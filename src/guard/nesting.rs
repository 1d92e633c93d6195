//! Tells from a command's output that it could not start a sandbox of its own inside the guard.
//!
//! Seatbelt refuses a second profile, and Landlock refuses every mount. So the signs are those of the few ways to ask
//! for either, and not those of the many tools that ask.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::config::CONFIG_FILE;
use crate::model::GuardLevel;
use crate::sys::error::{Error, Kind};
use crate::text;

const SIGNS: &[&str] = &[
    // sandbox-exec, which SwiftPM, Xcode, Bazel and the coding agents start, and the system's call behind it.
    r"sandbox_(?:apply|apply_container|init)\S{0,3} (?:failed\S? )?operation not permitted",
    r"(?:sandbox initialization failed|failed to initialize sandbox): (?:-1 )?operation not permitted",
    // Namespaces, through bubblewrap, unshare or Bazel's helper.
    r"(?:bwrap|unshare|linux-sandbox[\w.-]*): ?[^\n]{0,100}?(?:operation not permitted|permission denied)",
    // Chromium on Linux.
    r"no usable sandbox|failed to move to new namespace",
];

/// A sandbox that could not start.
pub struct RefusedSandbox {
    level: GuardLevel,
    /// The words that tell of it.
    pub sign: String,
}

impl RefusedSandbox {
    pub fn in_output(level: GuardLevel, output: &str) -> Option<Self> {
        static SIGN: LazyLock<Regex> = LazyLock::new(|| text::pattern(&format!("(?i){}", SIGNS.join("|"))));
        // Compilers and test runners quote source lines in this form.
        static QUOTED_SOURCE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^[\s>]*\d+ ?\|"));
        if level.allows_nesting() {
            return None;
        }
        let is_quoted = |start: usize| QUOTED_SOURCE.is_match(output[..start].rsplit('\n').next().unwrap_or_default());
        let found = SIGN.find_iter(output).find(|found| !is_quoted(found.start()))?;
        Some(Self { level, sign: found.as_str().to_owned() })
    }

    pub fn in_log(level: GuardLevel, log: &Path) -> Option<Self> {
        if level.allows_nesting() {
            return None;
        }
        Self::in_output(level, &String::from_utf8_lossy(&std::fs::read(log).ok()?))
    }

    /// `who` is the command, such as "gate test". Its output is not quoted, since it may be that of held-out tests.
    pub fn error(&self, who: &str) -> Error {
        let message = format!("{who} starts a sandbox of its own, which cannot start inside the {} guard", self.level);
        let hint = format!(
            "switch that sandbox off, as with `swift test --disable-sandbox` or Chromium's `--no-sandbox`, or set \
             `guard = \"watch\"` in {CONFIG_FILE}, which fences no files; then run this again"
        );
        Error::new(Kind::GuardUnavailable, message, hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SWIFT: &str = "error: 'app': Invalid manifest\nsandbox-exec: sandbox_apply: Operation not permitted\n";

    #[test]
    fn each_way_to_start_a_sandbox_is_known() {
        for output in [
            SWIFT,
            "SeatbeltExecServer: Failed to initialize sandbox: -1 Operation not permitted",
            "sandbox initialization failed: Operation not permitted",
            "bwrap: setting up uid map: Permission denied",
            "unshare: cannot change root filesystem propagation: Operation not permitted",
            "src/main/tools/linux-sandbox-pid1.cc:180: \"mount\": Operation not permitted",
            "[7:7:FATAL:zygote_host_impl_linux.cc(127)] No usable sandbox! Update your kernel",
        ] {
            assert!(RefusedSandbox::in_output(GuardLevel::Seatbelt, output).is_some(), "{output}");
        }
    }

    #[test]
    fn other_refusals_are_not_taken_for_one() {
        for output in [
            "touch: /sandbox/file: Operation not permitted",
            "not ok 1 - sandbox account: permission denied",
            "error: unused\n12 |     let words = \"sandbox_apply: Operation not permitted\";",
        ] {
            assert!(RefusedSandbox::in_output(GuardLevel::Seatbelt, output).is_none(), "{output}");
        }
    }

    #[test]
    fn a_level_that_allows_nesting_is_not_blamed() {
        assert!(RefusedSandbox::in_output(GuardLevel::Namespace, SWIFT).is_none());
    }
}
