//! An issue is closed by the last of its packages to be merged, and by no earlier one.

use std::collections::BTreeSet;

use super::stack;
use super::visit::Visit;
use crate::forge::PullState;
use crate::lifecycle::State;
use crate::store::{Package, Packages};
use crate::sys::error::Result;

/// What a pull request says of its packages' issues. A forge acts on `Closes` when it is merged.
pub fn references(visit: &Visit, members: &[Package], is_for_the_target: bool) -> Result<Vec<String>> {
    let addresses: BTreeSet<_> = members.iter().filter_map(|member| member.brief.issue.as_deref()).collect();
    if addresses.is_empty() {
        return Ok(Vec::new());
    }
    let packages = visit.context.packages()?;
    let mut lines = Vec::new();
    for address in addresses {
        let Some(number) = visit.site.issue_number(address) else { continue };
        let mut is_the_last = is_for_the_target;
        for other in of_issue(&packages, address).filter(|other| members.iter().all(|own| own.id() != other.id())) {
            is_the_last &= is_in(visit, other)? || stack::is_empty(visit.context, other)?;
        }
        lines.push(format!("{} #{number}", if is_the_last { "Closes" } else { "Part of" }));
    }
    Ok(lines)
}

/// The last two pull requests may be merged between two looks, and a forge heeds `Closes` only on its default branch.
pub fn close_finished(visit: &Visit) -> Result<()> {
    let Some(api) = visit.api() else { return Ok(()) };
    let store = &visit.context.store;
    let packages = visit.context.packages()?;
    let was_merged = |package: &&Package| {
        package.submission.as_ref().is_some_and(|sent| sent.state == PullState::Merged && sent.target == visit.target)
    };
    let addresses: BTreeSet<_> =
        packages.values().filter(was_merged).filter_map(|it| it.brief.issue.as_deref()).collect();
    for address in addresses {
        // Whoever opens it again means that.
        let key = format!("closed {address}");
        let Some(number) = visit.site.issue_number(address) else { continue };
        let mut is_due = store.meta(&key)?.is_none();
        for package in of_issue(&packages, address) {
            is_due = is_due && is_in(visit, package)?;
        }
        if !is_due {
            continue;
        }
        if api.issue(number)?.is_open {
            api.close_issue(number)?;
            visit.context.progress.step(&format!("closed issue #{number}, all of whose packages have landed"));
        }
        store.set_meta(&key, "yes")?;
    }
    Ok(())
}

fn of_issue<'a>(packages: &'a Packages, address: &'a str) -> impl Iterator<Item = &'a Package> {
    packages.values().filter(move |package| package.brief.issue.as_deref() == Some(address))
}

/// A cancelled package is not, so its issue stays open for a person to judge.
fn is_in(visit: &Visit, package: &Package) -> Result<bool> {
    match package.record.life.state() {
        State::Reported => Ok(true),
        State::Landed { commit, .. } => visit.is_on_the_target(commit),
        _ => Ok(false),
    }
}
