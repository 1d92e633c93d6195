//! Makes docs/reference/json.md and its JSON Schema from the types that `--json` serialises, and tests that neither has
//! drifted. The doc comments of those types and their fields are the page's text.

mod page;
mod schema;
mod stand_ins;

use std::collections::BTreeSet;

use clap::{Command, CommandFactory};

use self::schema::{Reference, Shape};
use self::stand_ins::NoFields;
pub use self::stand_ins::{Failure, RoutedItem, Routing, consequence};
use super::{
    Cli, audit, clean, daemon, demo, digest, doctor, explain, fields, formats, gc, handoff, init, install, json, look,
    memory, opinion, plan, registry, revert, route, run, submit, think,
};
use crate::memory::edit::Near;
use crate::model::Usage;
use crate::sys::key_reference::assert_current;

/// Each name is a command, with the flag that selects the shape if the command has several.
const ANSWERS: &[Shape] = &[
    Shape::of::<init::Answer>("init"),
    Shape::of::<demo::Answer>("demo"),
    Shape::of::<doctor::Answer>("doctor"),
    Shape::of::<plan::ImportAnswer>("plan"),
    Shape::of::<run::Answer<NoFields>>("run"),
    Shape::of::<handoff::Answer>("handoff"),
    Shape::of::<json::VerdictsJson>("verify, review"),
    Shape::of::<json::ProgressJson>("land, sync"),
    Shape::of::<revert::Answer>("revert"),
    Shape::of::<submit::SubmitAnswer>("submit"),
    Shape::of::<submit::DryRunAnswer>("submit --dry-run"),
    Shape::of::<digest::DigestJson>("digest"),
    Shape::of::<json::PackagesJson>("status, board, block, cancel, reopen, answer, renew, shell"),
    Shape::of::<look::ShowAnswer>("show"),
    Shape::of::<look::DiffAnswer>("diff"),
    Shape::of::<look::LogAnswer>("log"),
    Shape::of::<clean::Answer>("clean"),
    Shape::of::<formats::Answer>("check, slop"),
    Shape::of::<fields::Answer>("brief-check, handoff-check"),
    Shape::of::<explain::ExplainJson>("explain"),
    Shape::of::<audit::Answer>("audit"),
    Shape::of::<think::Answer>("think"),
    Shape::of::<opinion::OpinionAnswer>("second-opinion"),
    Shape::of::<opinion::ProposedAnswer>("apply-critique"),
    Shape::of::<opinion::AppliedAnswer>("apply-critique --pick"),
    Shape::of::<route::Answer>("route"),
    Shape::of::<memory::SavedAnswer>("memory put, memory cite, memory confirm, memory forget, memory compact"),
    Shape::of::<memory::ListAnswer>("memory list"),
    Shape::of::<memory::SearchAnswer>("memory search"),
    Shape::of::<memory::HistoryAnswer>("memory history"),
    Shape::of::<memory::LintAnswer>("memory lint"),
    Shape::of::<gc::Answer>("gc"),
    Shape::of::<install::HostsAnswer>("install, uninstall"),
    Shape::of::<install::HookAnswer>("install --git-hook, uninstall --git-hook"),
    Shape::of::<daemon::StatusAnswer>("daemon status"),
    Shape::of::<daemon::StopAnswer>("daemon stop"),
    Shape::of::<registry::RegistriesAnswer>("registry add, registry sync, registry list, registry remove"),
    Shape::of::<registry::PackagesAnswer>("package list"),
    Shape::of::<registry::ChangedAnswer>("package add, package remove"),
];

const WITHOUT_JSON: &[&str] = &["serve", "job", "completions"];

/// The objects that are described once. Any other is spelled out where it appears.
const SHARED: &[Shape] = &[
    Shape::of::<json::PackageJson>("Package"),
    Shape::of::<json::FindingJson>("Finding"),
    Shape::of::<Failure>("Error"),
    Shape::of::<Usage>("Usage"),
    Shape::of::<json::JobJson>("Job"),
    Shape::of::<json::PullRequestJson>("Pull request"),
    Shape::of::<submit::BranchJson>("Branch"),
    Shape::of::<plan::Answer>("Plan"),
    Shape::of::<digest::json::PackageJson>("Digest entry"),
    Shape::of::<digest::json::RemarkJson>("Remark"),
    Shape::of::<digest::json::NoteJson>("Note"),
    Shape::of::<opinion::ListedAction>("Action"),
    Shape::of::<RoutedItem>("Routed item"),
    Shape::of::<memory::SavedAnswer>("Memory change"),
    Shape::of::<Near>("Paired fact"),
];

/// The whole names of the commands that do something, such as `memory put`.
fn visible_commands(parent: &Command) -> Vec<String> {
    let mut names = Vec::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        if command.has_subcommands() {
            names.extend(visible_commands(command).iter().map(|inner| format!("{name} {inner}")));
        } else {
            names.push(name.to_owned());
        }
    }
    names
}

#[test]
fn the_page_has_not_drifted() {
    assert_current("docs/reference/json.md", &page::render(&Reference::new(ANSWERS, SHARED), WITHOUT_JSON));
}

#[test]
fn the_schema_has_not_drifted() {
    let schema = Reference::new(ANSWERS, SHARED).to_schema();
    assert_current("docs/schemas/output.schema.json", &format!("{schema:#}\n"));
}

#[test]
fn every_command_has_an_entry_or_is_listed_as_having_no_json() {
    let entries = ANSWERS.iter().flat_map(|shape| shape.name.split(", ")).filter(|name| !name.contains(" --"));
    let listed: BTreeSet<_> = entries.chain(WITHOUT_JSON.iter().copied()).map(str::to_owned).collect();
    let commands = BTreeSet::from_iter(visible_commands(&Cli::command()));
    assert_eq!(Vec::from_iter(commands.symmetric_difference(&listed)), Vec::<&String>::new());
}

#[test]
fn every_field_has_a_meaning() {
    let page = page::render(&Reference::new(ANSWERS, SHARED), WITHOUT_JSON);
    assert_eq!(Vec::from_iter(page.lines().filter(|row| row.ends_with("|  |"))), Vec::<&str>::new());
}
