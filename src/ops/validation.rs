//! Holds a package's brief against the policy, and against the briefs of its relatives.

use super::Context;
use crate::config::Policy;
use crate::guard::secrets;
use crate::lifecycle::Lane;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::text;
use crate::text::secret::known;

/// What must hold for a brief before an agent's time is spent on it.
pub fn validate(context: &Context, package: &Package, policy: &Policy) -> Result<()> {
    refuse_unresolved(context, package)?;
    refuse_escapes(context, package)?;
    let exists = |id| context.package(id).is_ok();
    crate::verify::validate(
        package.id(),
        &package.brief,
        &context.workspace().brief_name(package.id()),
        policy,
        &exists,
    )
}

/// Either brief may have been edited since the split.
fn refuse_escapes(context: &Context, package: &Package) -> Result<()> {
    let relatives = package.brief.parent.iter().chain(&package.brief.workers);
    for other in relatives.filter_map(|id| context.package(*id).ok()) {
        let (parent, worker) =
            if package.brief.parent == Some(other.id()) { (&other, package) } else { (package, &other) };
        let outside = text::join(parent.brief.scope.escapes(&worker.brief.scope));
        if !outside.is_empty() && worker.lane() != Lane::Cancelled {
            let message =
                format!("the write scope of {} reaches outside that of {}: {outside}", worker.id(), parent.id());
            return Err(Error::new(Kind::Plan, message, "change Write scope in one of the two briefs"));
        }
    }
    Ok(())
}

/// Such a brief can be neither worked on nor written again.
pub fn refuse_unresolved(context: &Context, package: &Package) -> Result<()> {
    match &package.unresolved {
        Some(unresolved) => Err(unresolved.error(&context.workspace().brief_name(package.id()))),
        None => Ok(()),
    }
}

/// For text that is about to be written into a brief. One that is there already still opens.
pub fn refuse_own_secrets<'t>(context: &Context, texts: impl IntoIterator<Item = (&'t str, &'t str)>) -> Result<()> {
    let mut texts = texts.into_iter().peekable();
    if texts.peek().is_some() {
        secrets::learn_all(context.workspace());
    }
    for (place, text) in texts {
        if let Some(known) = known::found_in(text).first() {
            let hint = "name the variable instead: briefs are committed, and sent to the agent";
            return Err(Error::new(Kind::Plan, format!("{place}: this holds the value of {}", known.origin), hint));
        }
    }
    Ok(())
}
