//! The macOS sandbox, through `sandbox-exec`. In its profiles the last rule that matches decides.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::fence::{Permission, Rules};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn wrap(rules: &Rules, command: Vec<OsString>) -> io::Result<Vec<OsString>> {
    if !Path::new(PROGRAM).exists() {
        return Err(io::Error::other("it needs macOS"));
    }
    Ok(arguments(rules).into_iter().chain(command).collect())
}

/// Paths go in as parameters, so that none has to be quoted inside the profile.
fn arguments(rules: &Rules) -> Vec<OsString> {
    let mut arguments = vec![OsString::from(PROGRAM)];
    let mut profile = String::from("(version 1)(allow default)(deny file-write*)");
    for (number, (path, permission)) in rules.0.iter().enumerate() {
        let reading = if *permission == Permission::Hidden { "deny" } else { "allow" };
        let writing = if permission.allows_writing() { "allow" } else { "deny" };
        let place = format!("(subpath (param \"P{number}\"))");
        profile += &format!("({reading} file-read-data {place})({writing} file-write* {place})");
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

    #[test]
    fn deeper_paths_come_later() {
        let rules = [("/pool/w/.git", Permission::Read), ("/pool", Permission::Hidden), ("/pool/w", Permission::Write)];
        let rules = Rules(rules.into_iter().map(|(path, permission)| (path.into(), permission)).collect());
        let line = arguments(&rules).join(" ".as_ref()).into_string().unwrap();
        assert!(line.contains("-D P0=/pool -D P1=/pool/w -D P2=/pool/w/.git"), "{line}");
        assert!(line.contains("(deny file-read-data (subpath (param \"P0\")))"), "{line}");
        assert!(line.contains("(allow file-write* (subpath (param \"P1\")))(allow file-read-data"), "{line}");
    }
}
