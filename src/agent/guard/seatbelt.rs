//! The macOS sandbox, through `sandbox-exec`. In its profiles the last rule that matches decides.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::Fence;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn wrap(fence: &Fence, command: Vec<OsString>) -> io::Result<Vec<OsString>> {
    if !Path::new(PROGRAM).exists() {
        return Err(io::Error::other("it needs macOS"));
    }
    Ok(arguments(fence).into_iter().chain(command).collect())
}

/// Paths go in as parameters, so that none has to be quoted inside the profile.
fn arguments(fence: &Fence) -> Vec<OsString> {
    let denied = fence.read_only.iter().map(|path| (path, "deny"));
    let mut rules: Vec<_> = denied.chain(fence.writable.iter().map(|path| (path, "allow"))).collect();
    rules.sort();
    let mut arguments = vec![OsString::from(PROGRAM)];
    let mut profile = String::from("(version 1)(allow default)");
    for (number, (path, verdict)) in rules.into_iter().enumerate() {
        profile += &format!("({verdict} file-write* (subpath (param \"P{number}\")))");
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        arguments.extend(["-D".into(), parameter]);
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::guard::Level;

    #[test]
    fn deeper_paths_come_later() {
        let read_only = vec!["/pool/w/.git".into(), "/pool".into()];
        let fence = Fence { level: Level::Seatbelt, read_only, writable: vec!["/pool/w".into()] };
        let line = arguments(&fence).join(" ".as_ref()).into_string().unwrap();
        assert!(line.contains("-D P0=/pool -D P1=/pool/w -D P2=/pool/w/.git"), "{line}");
        assert!(line.contains("(allow file-write* (subpath (param \"P1\")))(deny"), "{line}");
    }
}
