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
        if unmet.is_empty() { Ok(waves) } else { Err(self.cycle_error()) }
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

    fn cycle_error(&self) -> Error {
        let ids: Vec<Id> = self.0.keys().copied().collect();
        let positions = |needs: &BTreeSet<Id>| needs.iter().filter_map(|need| ids.binary_search(need).ok()).collect();
        let needs: Vec<_> = self.0.values().map(positions).collect();
        let cycle = find_cycle(&needs).unwrap_or_default();
        let ring: Vec<_> = cycle.iter().chain(cycle.first()).map(|position| String::from(ids[*position])).collect();
        let message = format!("the dependencies form a cycle: {}", text::clip(&ring.join(" -> "), 300));
        Error::new(Kind::Plan, message, "remove one of them from `depends_on`")
    }
}

/// Positions of which each needs the next, and the last needs the first.
pub(super) fn find_cycle(needs: &[BTreeSet<usize>]) -> Option<Vec<usize>> {
    let mut is_seen = vec![false; needs.len()];
    let mut is_on_path = vec![false; needs.len()];
    for start in 0..needs.len() {
        let mut path = vec![(start, needs[start].iter())];
        while let Some((position, rest)) = path.last_mut() {
            is_seen[*position] = true;
            is_on_path[*position] = true;
            match rest.next().copied() {
                Some(next) if is_on_path[next] => {
                    return Some(path.iter().map(|(position, _)| *position).skip_while(|p| *p != next).collect());
                }
                Some(next) if is_seen[next] => {}
                Some(next) => path.push((next, needs[next].iter())),
                None => {
                    is_on_path[*position] = false;
                    path.pop();
                }
            }
        }
    }
    None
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
