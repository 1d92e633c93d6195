use super::{Exit, Out, json, views};
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::ops::Context;
use crate::ops::land::{Request, land, queue};
use crate::sys::error::Kind;
use crate::sys::progress::Progress;

/// Merge sealed packages into the target branch, if the result passes
///
/// Each seal is merged with the target as it is now. The target moves only after the merged files have been tested.
#[derive(clap::Args)]
pub struct Args {
    /// Land these packages and those that they depend on [default: all sealed packages]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Test all the seals together once, and land them with one merge commit
    #[arg(long)]
    merge: bool,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let ids = queue(context, &args.ids)?;
    let mut error = None;
    land(context, &Request { ids: &ids, merge: args.merge, admits: &|_| true }, &mut |_, ending| match ending {
        Ok(_) => {}
        Err(err) if err.kind == Kind::Waiting => out.warn(&err.message),
        Err(err) if err.kind == Kind::CheckoutInTheWay && error.is_some() => {}
        Err(err) => error = Some(err),
    });
    let packages = ids.iter().map(|id| context.package(*id)).collect::<Result<Vec<_>, _>>()?;
    if packages.is_empty() {
        out.say("Nothing is sealed and waiting to land.");
    }
    for package in &packages {
        let findings =
            if package.lane() != Lane::Done { views::findings(package.record.life.findings()) } else { String::new() };
        out.say(&(views::table([package]) + &findings));
    }
    let fields = json::progress(&packages);
    if let Some(err) = error {
        return Ok(out.fail(&err, fields));
    }
    out.json(fields);
    let left: Vec<_> = packages.iter().filter_map(|package| package.next_command()).collect();
    if let Some(command) = left.first() {
        out.next(command);
    }
    Ok(u8::from(!left.is_empty()))
}
