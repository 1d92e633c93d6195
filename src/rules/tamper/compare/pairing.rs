//! Works out which new test each old one became, across renames and moves.

use std::collections::HashSet;

use super::arrivals::expected;
use super::index::{Index, are_comparable, share, take_pairs};
use crate::rules::tamper::read::code::{Kind, id_of};
use crate::rules::tamper::read::model::{Role, Test};

pub struct Pairing<'a> {
    pub pairs: Vec<(&'a Test, &'a Test)>,
    pub gone: Vec<&'a Test>,
    pub fresh: Vec<&'a Test>,
}

pub fn pair<'a>(old: &'a [Test], new: &'a [Test]) -> Pairing<'a> {
    let mut gone: Vec<_> = old.iter().collect();
    let mut fresh: Vec<_> = new.iter().collect();
    // From the surest sign to the weakest.
    let keys: [fn(&Test) -> u64; 6] = [
        |test| id_of((test.place.file, &test.scope, &test.name, test.code.id)),
        |test| id_of((&test.name, test.code.id)),
        |test| id_of((test.place.file, &test.scope, &test.name)),
        |test| id_of((test.code.id, test.body.rows.first().map(|row| row.code.id))),
        |test| id_of((&test.scope, &test.name)),
        |test| id_of(&test.name),
    ];
    let mut pairs = Vec::new();
    for key in keys {
        let key = |test: &Test| (test.role, key(test));
        pairs.extend(take_pairs(&mut gone, &mut fresh, key, key));
    }

    let mut index = Index::default();
    for (at, test) in fresh.iter().enumerate().filter(|(_, test)| test.role == Role::Test) {
        index.add(at, test.words.iter().map(String::as_str));
    }
    let mut likely = Vec::new();
    for (old_at, test) in gone.iter().enumerate().filter(|(_, test)| test.role == Role::Test) {
        let near = index.near(test.words.iter().map(String::as_str));
        likely.extend(near.into_iter().filter_map(|new_at| Some((likeness(test, fresh[new_at])?, old_at, new_at))));
    }
    likely.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut old_taken = HashSet::new();
    let mut new_taken = HashSet::new();
    for (_, old_at, new_at) in likely {
        if !old_taken.contains(&old_at) && new_taken.insert(new_at) {
            old_taken.insert(old_at);
            pairs.push((gone[old_at], fresh[new_at]));
        }
    }
    let left = |tests: Vec<&'a Test>, taken: HashSet<usize>| {
        tests.into_iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, test)| test).collect()
    };
    Pairing { pairs, gone: left(gone, old_taken), fresh: left(fresh, new_taken) }
}

/// `None` unless `new` is plausibly `old` renamed and edited. A test of other inputs is another test, however alike.
fn likeness(old: &Test, new: &Test) -> Option<f64> {
    let size = |test: &Test| test.code.size + test.body.checks.len();
    if (old.body.rows.is_empty() && !new.body.rows.is_empty()) || !are_comparable(size(old), size(new)) {
        return None;
    }
    let common = old.words.intersection(&new.words).count() as f64;
    let words = 2.0 * common / (old.words.len() + new.words.len()) as f64;
    let mut inputs: Vec<_> = old.live_checks().flat_map(|check| check.claim.subject.literals()).collect();
    if inputs.is_empty() {
        let results: HashSet<_> = old.live_checks().flat_map(|check| expected(&check.claim)).collect();
        let steps = old.code.statements().iter().filter(|step| matches!(step.kind, Kind::Call | Kind::Member));
        inputs.extend(steps.flat_map(|step| step.literals()).filter(|value| !results.contains(value)));
    }
    let inputs = share(inputs.iter().copied(), inputs.iter().copied().filter(|value| new.words.contains(*value)));
    let is_named_alike = new.name.starts_with(&old.name) || old.name.starts_with(&new.name);
    // A long test is known by its shape, even if all its values are new.
    let is_shaped_alike = || {
        old.live_checks().nth(3).is_some()
            && share(old.code.names(), new.code.names()).min(share(new.code.names(), old.code.names())) >= 0.7
    };
    ((words >= 0.5 && (inputs >= 0.7 || words >= 0.85 || is_named_alike)) || is_shaped_alike())
        .then_some(words + inputs)
}
