//! The dependency graph, ordered without recursion so that a long chain cannot overflow the stack.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Id;
use crate::sys::error::{Error, Kind, Result};
use crate::text;

#[derive(Default)]
pub struct Graph(BTreeMap<Id, BTreeSet<Id>>);

impl Graph {
    pub fn new(packages: impl IntoIterator<Item = (Id, BTreeSet<Id>)>) -> Self {
        Self(packages.into_iter().collect())
    }

    /// Groups of packages, each depending only on earlier groups. Dependencies outside the graph count as met.
    pub fn waves(&self) -> Result<Vec<Vec<Id>>> {
        let mut unmet: BTreeMap<Id, usize> = self.0.keys().map(|id| (*id, 0)).collect();
        let mut dependants: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
        for (id, needs) in &self.0 {
            for need in needs.iter().filter(|need| self.0.contains_key(need)) {
                *unmet.entry(*id).or_default() += 1;
                dependants.entry(*need).or_default().push(*id);
            }
        }
        let mut waves = Vec::new();
        let mut wave: Vec<Id> = unmet.iter().filter(|(_, count)| **count == 0).map(|(id, _)| *id).collect();
        while !wave.is_empty() {
            let mut next = Vec::new();
            for id in &wave {
                unmet.remove(id);
                for dependant in dependants.remove(id).unwrap_or_default() {
                    if *unmet.entry(dependant).and_modify(|count| *count -= 1).or_default() == 0 {
                        next.push(dependant);
                    }
                }
            }
            next.sort();
            waves.push(std::mem::replace(&mut wave, next));
        }
        if unmet.is_empty() { Ok(waves) } else { Err(self.cycle(&unmet)) }
    }

    /// `roots` and all that they depend on, dependencies first.
    pub fn order_for(&self, roots: impl IntoIterator<Item = Id>) -> Result<Vec<Id>> {
        let mut needed = Self::default();
        let mut open: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = open.pop() {
            if let Some(needs) = self.0.get(&id)
                && needed.0.insert(id, needs.clone()).is_none()
            {
                open.extend(needs);
            }
        }
        Ok(needed.waves()?.concat())
    }

    /// All that depend on `id`, directly or not.
    pub fn dependants_of(&self, id: Id) -> BTreeSet<Id> {
        let mut found = BTreeSet::new();
        let mut open = vec![id];
        while let Some(need) = open.pop() {
            open.extend(
                self.0.iter().filter(|(id, needs)| needs.contains(&need) && found.insert(**id)).map(|(id, _)| *id),
            );
        }
        found
    }

    /// Every package that is left has a dependency that is left, so following them must come round.
    fn cycle(&self, left: &BTreeMap<Id, usize>) -> Error {
        let mut path = Vec::new();
        let mut seen = BTreeSet::new();
        let mut at = left.keys().next().copied();
        while let Some(id) = at.filter(|id| seen.insert(*id)) {
            path.push(id);
            at = self.0[&id].iter().copied().find(|need| left.contains_key(need));
        }
        let ring = path.into_iter().skip_while(|id| Some(*id) != at).chain(at).map(String::from).collect::<Vec<_>>();
        let message = format!("the dependencies form a cycle: {}", text::clip(&ring.join(" -> "), 300));
        Error::new(Kind::Plan, message, "remove one of them from `depends_on`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(edges: &[(u32, &[u32])]) -> Graph {
        let id = |number: &u32| number.to_string().parse::<Id>().unwrap();
        Graph(edges.iter().map(|(from, to)| (id(from), to.iter().map(id).collect())).collect())
    }

    #[test]
    fn a_diamond_has_three_waves() {
        let waves = graph(&[(4, &[2, 3]), (3, &[1]), (2, &[1]), (1, &[])]).waves().unwrap();
        assert_eq!(waves.iter().map(text::join).collect::<Vec<_>>(), ["WP-1", "WP-2, WP-3", "WP-4"]);
    }

    #[test]
    fn a_cycle_is_named_without_what_leads_to_it() {
        let message = graph(&[(1, &[2]), (2, &[3]), (3, &[2])]).waves().unwrap_err().message;
        assert!(message.ends_with(": WP-2 -> WP-3 -> WP-2"), "{message}");
    }
}
