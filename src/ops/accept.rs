//! `plan --accept`: the user's one yes to what drafted packages ask for.

use super::import::PLAN_LOCK;
use super::transition::save;
use super::validation::refuse_unresolved;
use super::{Context, consent, locking};
use crate::model::{Id, Scope};
use crate::plan::{Brief, amend};
use crate::store::{Ask, Package};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::text;

/// Whether [`accept`] would grant anything.
pub fn is_asking(package: &Package) -> bool {
    !package.asked_waivers().is_empty() || !package.brief.asked_grants().is_empty()
}

/// How `status` tells of what a brief from an issue asks for.
pub(super) fn questions(id: Id, brief: &Brief) -> Vec<Ask> {
    let question = |grant: &String| Ask::Other(format!("the planner asks to {grant}{}", how_to_agree(id)));
    brief.asked_grants().iter().map(question).collect()
}

/// Whether it is one of [`questions`].
pub fn settles(id: Id, question: &str) -> bool {
    question.ends_with(&how_to_agree(id))
}

fn how_to_agree(id: Id) -> String {
    format!("; to agree, run `git dual plan --accept {id}`")
}

/// Writes the grants into the brief, where the user could have put them by hand.
pub fn accept(context: &Context, id: Id) -> Result<Package> {
    context.refuse_under_guard()?;
    let (mut package, _guard) = locking::lock_package(context, id)?;
    if !is_asking(&package) {
        context.progress.warn(&format!("{id} asks for no waiver"));
        return Ok(package);
    }
    if package.record.life.round() > 0 && !package.asked_waivers().is_empty() {
        let hint =
            format!("`git dual show {id}` lists its findings, and `git dual verify {id} --accept …` waives them");
        return Err(Error::new(Kind::WrongLane, format!("{id} has started without these waivers"), hint));
    }
    consent::require(context, &package)?;
    refuse_unresolved(context, &package)?;
    let _lock = Lock::wait(&context.repo.lock_file(PLAN_LOCK))?;
    let brief = &package.brief;
    let waivers = package.asked_waivers();
    let granted = Brief {
        allow: [&brief.allow[..], &waivers].concat(),
        checks: [&brief.checks[..], &brief.asked_checks].concat(),
        asked_checks: Vec::new(),
        allow_ci: Scope::from_flag("allow_ci", &[brief.allow_ci.patterns(), &brief.asked_ci()].concat())?,
        ..brief.clone()
    };
    let amended = amend::replace(&package.text, brief, &granted).ok_or_else(|| {
        let message = format!("the front matter of {} was edited by hand", context.workspace().brief_name(id));
        let lists = [
            ("allow", text::join(&waivers)),
            ("checks", text::join(&brief.asked_checks)),
            ("allow_ci", text::join(brief.asked_ci())),
        ];
        let steps =
            lists.iter().filter(|(_, items)| !items.is_empty()).map(|(key, items)| format!("{items} to `{key}`"));
        Error::new(Kind::Plan, message, format!("add {} yourself", text::join(steps)))
    })?;
    context.workspace().write_brief(id, &amended)?;
    let mut grants = brief.asked_grants();
    if !waivers.is_empty() {
        grants.insert(0, format!("pass with a waiver of {}", text::join(&waivers)));
    }
    let line = format!("it may {}", grants.join("; "));
    package.record.asks.retain(|ask| !matches!(ask, Ask::Other(question) if settles(id, question)));
    context.progress.step(&format!("{id}: {line}"));
    save(context, &mut package, &line)?;
    context.package(id)
}
