//! Keeps an issue's draft until all of its briefs are written, so that a kill loses no package and costs no second draft.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ops::Context;
use crate::ops::import::{self, Addition, Input};
use crate::plan::issue::identity;
use crate::plan::native::PLAN_LIMIT;
use crate::plan::random_uid;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    /// Each has its uid, which tells whether it has been written.
    additions: Vec<Addition>,
}

pub fn exists(context: &Context, url: &str) -> bool {
    file(context, url).exists()
}

pub fn write(context: &Context, url: &str, mut additions: Vec<Addition>) -> Result<()> {
    for addition in &mut additions {
        addition.brief.uid = Some(random_uid()?);
    }
    // A draft with a fault must not be kept, since every later try would meet it again.
    import::rehearse(context, Input::Additions(&additions))?;
    let journal = Journal { version: VERSION, additions };
    files::write(&file(context, url), serde_json::to_string(&journal).unwrap_or_default())?;
    finish(context, url).map(drop)
}

/// Writes the briefs that are still missing. `false` if no draft is kept.
pub fn finish(context: &Context, url: &str) -> Result<bool> {
    let file = file(context, url);
    let Some(json) = files::read_text(&file, PLAN_LIMIT, Kind::Plan)? else { return Ok(false) };
    let give_up = format!("to give up the rest of this draft, delete {}", file.display());
    let journal: Journal = serde_json::from_str(&json)
        .map_err(|cause| Error::new(Kind::Plan, format!("cannot read the draft for {url}: {cause}"), &give_up))?;
    if journal.version > VERSION {
        return Err(Error::newer_format(file.display(), journal.version, VERSION));
    }
    import::plan(context, Input::Additions(&journal.additions)).map_err(|err| {
        if err.kind == Kind::Plan { Error { hint: format!("{}; {give_up}", err.hint), ..err } } else { err }
    })?;
    files::remove(&file)?;
    Ok(true)
}

fn file(context: &Context, url: &str) -> PathBuf {
    context.repo.state_dir().join("issues").join(format!("{}.json", &text::digest(identity(url))[..16]))
}
