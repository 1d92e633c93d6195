//! Fetches the receipts that this clone lacks, with the same logins as `submit` and `sync`.

use super::Context;
use crate::forge::Site;
use crate::seal::exchange;
use crate::sys::error::Result;

pub fn fetch(context: &Context) -> Result<()> {
    let logged_in = |name: &str| {
        let target = context.default_target().unwrap_or_default();
        let found = Site::find(&context.repo, &context.home, &context.config.forge, &target);
        let site = found.inspect_err(|err| tracing::debug!("{name} has no forge to log in to: {err}")).ok()?;
        [site.own, site.upstream].into_iter().find(|remote| remote.name == name)
    };
    exchange::fetch_from_all(&context.repo, context.place(), &logged_in, context.progress)
}
