//! Which packages of a plan must take turns because their write scopes overlap.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::{Id, Scope};

/// For each package that has one, the last package before it whose scope overlaps its own.
///
/// Only scopes whose roots lie on one line are compared, so a large plan of separate scopes stays quick.
pub fn turns<'a>(in_order: impl IntoIterator<Item = (Id, &'a Scope)>) -> BTreeMap<Id, Id> {
    let packages: Vec<_> = in_order.into_iter().collect();
    let mut by_root: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    let mut found = BTreeMap::new();
    for (position, (id, scope)) in packages.iter().enumerate() {
        let mut last = None;
        for root in scope.roots() {
            let above = root.ancestors().skip(1).filter_map(|folder| by_root.get(folder));
            let below = by_root.range(root.clone()..).take_while(|(other, _)| other.starts_with(&root));
            let overlaps = |earlier: &&usize| **earlier != position && packages[**earlier].1.overlaps(scope);
            let lists = above.chain(below.map(|(_, list)| list));
            last = last.max(lists.filter_map(|list| list.iter().rev().find(overlaps).copied()).max());
            by_root.entry(root).or_default().push(position);
        }
        found.extend(last.map(|earlier| (*id, packages[earlier].0)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_package_follows_the_last_one_that_it_overlaps() {
        let scopes = ["src/a/**", "docs", "src/a/new.rs", "src/*.py", "**/*.md", "read-only"]
            .map(|pattern| Scope::try_from(vec![pattern.to_owned()]).unwrap());
        let ids = Id::sequence();
        let found: Vec<_> = turns(ids.zip(&scopes)).iter().map(|(id, after)| format!("{id}>{after}")).collect();
        assert_eq!(found, ["WP-3>WP-1", "WP-5>WP-4"]);
    }
}
