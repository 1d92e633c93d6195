//! The help: commands in groups, and examples for each.

use clap::{Command, CommandFactory};

use super::Cli;

/// `-h` describes the commands of the first two groups, and only names the others.
const GROUPS: &[(&str, &str)] = &[
    ("Every day", "plan run status digest land submit"),
    ("Getting started", "demo init doctor"),
    ("Looking closer", "show diff log board explain"),
    ("Steering", "answer reopen block cancel revert sync"),
    ("One step at a time", "handoff verify shell renew"),
    ("Checking", "check slop audit brief-check handoff-check"),
    ("Asking an agent", "think review second-opinion apply-critique"),
    ("Memory", "memory route gc"),
    ("Inside your agent", "install uninstall serve registry package"),
    ("Upkeep", "clean daemon completions job"),
];
const DESCRIBED_GROUPS: usize = 2;

/// Each begins with the name of its command.
const EXAMPLES: &[&str] = &[
    "init --agent codex",
    "demo",
    "doctor --fix",
    "handoff WP-3",
    "handoff WP-3 --manual",
    "verify WP-3",
    "verify WP-3 --accept test-removed --why \"the feature is gone\"",
    "verify -- cargo test week",
    "run --goal \"make the importer accept CSV\" --land",
    "run WP-3 WP-4 -j 2",
    "run WP-3 --race claude,codex",
    "run --submit --watch",
    "land WP-3",
    "land --merge",
    "submit --dry-run",
    "submit WP-3",
    "submit --together",
    "sync",
    "revert WP-3 --why \"it breaks the export\"",
    "digest",
    "digest WP-3 --markdown",
    "digest --html digest.html",
    "status --json",
    "show WP-3",
    "diff WP-3 --stat",
    "log WP-3",
    "board",
    "block WP-3 --why \"wait for the new schema\"",
    "cancel WP-3",
    "reopen WP-3 --why \"keep the old flag too\"",
    "answer WP-3 \"Use UTC\"",
    "renew WP-3",
    "shell WP-3",
    "clean --dry-run",
    "check main...HEAD",
    "slop --staged",
    "explain test-skipped",
    "brief-check packets/WP-3/brief.md",
    "handoff-check packets/WP-3/handoff-1.md --package WP-3",
    "audit v1.0..main --rerun",
    "think \"should imports be streamed?\"",
    "think --continue --run \"do it for CSV only\"",
    "review WP-3 --agent codex --role security",
    "review WP-3 --by Ada --reject --why \"it never retries\"",
    "second-opinion WP-3 --stuck",
    "apply-critique critique.md --pick 1,3",
    "route \"accept ISO week dates\" --explain",
    "memory put --topic dates --fact \"Dates are stored in UTC.\"",
    "memory search dates",
    "gc",
    "install --dry-run",
    "install --global --host claude",
    "uninstall --host cursor",
    "serve",
    "job git@host:team/exchange.git shop.agent.5f0c2a9e41d7b386",
    "daemon status",
    "registry add ../our-skills",
    "registry sync",
    "package add @agstack",
    "completions zsh",
];

const AFTER_HELP: &str = "\
Run `git dual` alone to see where the project stands, and what to do next.
`git dual help` describes every command. `git dual help COMMAND` gives flags and examples.

Exit codes: 0 success, 1 findings, 2 bad input, 3 a tool or service failed, 130 interrupted";

/// The command line with all its help, which is too slow to set up for every run.
pub fn command() -> Command {
    let with_examples = |command: Command| {
        let own = EXAMPLES.iter().filter(|example| example.split(' ').next() == Some(command.get_name()));
        let examples: String = own.map(|example| format!("\n  git dual {example}")).collect();
        let more = crate::text::join(command.get_after_help().map(|more| format!("\n\n{more}")));
        if examples.is_empty() { command } else { command.after_help(format!("Examples:{examples}{more}")) }
    };
    let all = Cli::command().mut_subcommands(with_examples);
    let group = |(heading, names): &(&'static str, &str)| {
        let members = names.split(' ').filter_map(|name| all.find_subcommand(name)).cloned();
        let mut list =
            Command::new("").subcommands(members.zip(0..).map(|(command, order)| command.display_order(order)));
        list = list.disable_help_subcommand(true).max_term_width(110).help_template("{subcommands}");
        format!("{heading}:\n{}\n", list.render_help())
    };
    let (described, named) = GROUPS.split_at(DESCRIBED_GROUPS);
    let mut short: String = described.iter().map(group).collect();
    short.push_str("More commands:");
    for (heading, names) in named {
        short.push_str(&format!("\n  {heading:20}{}", names.replace(' ', ", ")));
    }
    let long: String = GROUPS.iter().map(group).collect();
    let template = "{about-with-newline}\n{usage-heading} {usage}\n\n{before-help}Options:\n{options}{after-help}";
    all.help_template(template).before_help(short).before_long_help(long.trim_end().to_owned()).after_help(AFTER_HELP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_a_group_and_an_example_that_parses() {
        for command in command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert!(GROUPS.iter().any(|(_, names)| names.split(' ').any(|known| known == name)), "{name}");
            assert!(
                command.get_after_help().is_some_and(|help| help.to_string().contains(&format!("git dual {name}"))),
                "{name}"
            );
        }
        for example in EXAMPLES {
            assert!(
                command().try_get_matches_from(shell_words::split(&format!("git-dual {example}")).unwrap()).is_ok(),
                "{example}"
            );
        }
    }
}
