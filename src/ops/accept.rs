//! `plan --accept`: the user's one yes to the waivers that drafted packages ask for.

use super::import::PLAN_LOCK;
use super::transition::save;
use super::validation::refuse_unresolved;
use super::{Context, locking};
use crate::model::Id;
use crate::plan::{Brief, amend};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::text;

/// Writes the waivers into the brief, where the user could have put them by hand.
pub fn accept(context: &Context, id: Id) -> Result<Package> {
    context.refuse_under_guard()?;
    let (mut package, _guard) = locking::lock_package(context, id)?;
    let asked = package.asked_waivers();
    if asked.is_empty() {
        context.progress.warn(&format!("{id} asks for no waiver"));
        return Ok(package);
    }
    if package.record.life.round() > 0 {
        let hint =
            format!("`git dual show {id}` lists its findings, and `git dual verify {id} --accept …` waives them");
        return Err(Error::new(Kind::WrongLane, format!("{id} has started without these waivers"), hint));
    }
    refuse_unresolved(context, &package)?;
    let _lock = Lock::wait(&context.repo.lock_file(PLAN_LOCK))?;
    let granted = Brief { allow: [&package.brief.allow[..], &asked].concat(), ..package.brief.clone() };
    let amended = amend::replace(&package.text, &package.brief, &granted).ok_or_else(|| {
        let message = format!("`allow` in {} was edited by hand", context.workspace().brief_name(id));
        Error::new(Kind::Plan, message, format!("add {} to it yourself", text::join(&asked)))
    })?;
    context.workspace().write_brief(id, &amended)?;
    let line = format!("it may break {}", text::join(&asked));
    context.progress.step(&format!("{id}: {line}"));
    save(context, &mut package, &line)?;
    context.package(id)
}
