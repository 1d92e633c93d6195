//! Holds the rows of a table test against what became of them.

use std::collections::HashSet;

use super::index::{Index, are_comparable, share, take_pairs};
use super::report::Fault;
use super::{Context, Loss};
use crate::rules::tamper::read::code::{Code, Kind};
use crate::rules::tamper::read::model::{Row, Test};
use crate::rules::tamper::read::spread;

const LABELS: &[&str] = &["name", "id", "desc", "description", "title"];

pub struct Difference<'a> {
    pub lost: Vec<&'a Row>,
    pub gained: Vec<&'a Row>,
    /// Every row of a sizeable table has a new form, and there are no fewer of them.
    is_recast: bool,
}

fn values(row: &Row) -> impl Iterator<Item = &str> {
    let is_label = |part: &&Code| part.kind == Kind::Pair && LABELS.contains(&&*part.text.to_lowercase());
    let cells = if row.code.parts.is_empty() { std::slice::from_ref(&row.code) } else { &row.code.parts };
    cells.iter().filter(move |cell| !is_label(cell)).flat_map(|cell| cell.literals())
}

fn words(row: &Row) -> impl Iterator<Item = &str> {
    values(row).chain(row.code.names())
}

/// `pytest.param(…, marks=skip)`, or a field such as `skip: true`.
fn is_skipped(row: &Row) -> bool {
    let says_skip = |name: &str| matches!(&*name.to_lowercase(), "skip" | "skipif" | "xfail" | "disabled");
    row.code.all().filter(|part| part.kind == Kind::Pair).any(|pair| {
        (says_skip(&pair.text) && !pair.parts[0].is(Kind::Word, "false"))
            || (pair.text == "marks" && pair.names().any(says_skip))
    })
}

impl<'a> Difference<'a> {
    pub fn of(old: &'a Test, new: &'a Test) -> Self {
        let mut lost: Vec<_> = old.body.rows.iter().collect();
        let mut gained: Vec<_> = new.body.rows.iter().collect();
        let kept: HashSet<_> = take_pairs(&mut lost, &mut gained, |row| row.code.id, |row| row.code.id)
            .iter()
            .map(|(row, _)| row.code.id)
            .collect();
        lost.retain(|row| !kept.contains(&row.code.id));
        if !lost.is_empty() {
            let subjects = |test: &Test| test.live_checks().map(|check| check.claim.subject.id).collect::<HashSet<_>>();
            let taken_out = &subjects(new) - &subjects(old);
            // A row may leave its table and still run: in a loop of its own, or in assertions of its own.
            lost.retain(|row| match spread(&row.code) {
                Some(cases) => !new.body.loop_sources.contains(&cases.id),
                None => row.code.kind != Kind::Name || !taken_out.contains(&row.code.id),
            });
        }
        Self { is_recast: kept.is_empty() && lost.len() > 3 && gained.len() >= lost.len(), lost, gained }
    }

    pub fn judge(self, context: &Context) -> Vec<Loss<'a>> {
        let mut index = Index::default();
        self.gained.iter().enumerate().for_each(|(at, row)| index.add(at, words(row)));
        let mut is_taken = vec![false; self.gained.len()];
        let mut likely = Vec::new();
        for (old_at, row) in self.lost.iter().enumerate() {
            let mut near = index.near(words(row));
            if self.lost.len() == self.gained.len() {
                near.insert(old_at);
            }
            near.retain(|at| are_comparable(row.code.size, self.gained[*at].code.size));
            likely.extend(near.into_iter().map(|at| (share(words(row), words(self.gained[at])), old_at, at)));
        }
        likely.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut became = vec![None; self.lost.len()];
        for (score, old_at, at) in likely {
            let is_alike = score >= 0.5 || self.lost[old_at].code.size == 1;
            if is_alike && became[old_at].is_none() && !std::mem::replace(&mut is_taken[at], true) {
                became[old_at] = Some(self.gained[at]);
            }
        }
        let verdicts = self.lost.iter().zip(became).filter_map(|(before, after)| {
            let fault = match after {
                Some(after) if is_skipped(after) && !is_skipped(before) => Fault::Skipped,
                Some(after) if share(values(before), values(after)) == 1.0 => return None,
                Some(_) => Fault::Expectation,
                None if context.row_went_honestly(before) => return None,
                None if self.is_recast => Fault::Expectation,
                None => Fault::RowGone,
            };
            let rows = [Some(*before), after];
            Some(Loss { before: Some(before.place), after: after.map(|row| row.place), rows, ..Loss::plain(fault) })
        });
        verdicts.collect()
    }
}
