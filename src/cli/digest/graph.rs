//! Lays out the plan: each package stands to the right of those that it depends on, and unrelated ones fill rows below.

use std::collections::BTreeMap;

use serde::Serialize;
use unicode_width::UnicodeWidthChar;

use super::{outline, rows};
use crate::ops::digest::{Entry, Need};

const WIDTH: usize = 176;
const HEIGHT: usize = 44;
const COLUMN: usize = WIDTH + 28;
const ROW: usize = HEIGHT + 12;
const COLUMNS_ON_A_PAGE: usize = 5;
const TITLE_WIDTH: usize = 22;
/// Beyond this a picture tells nothing. Those that need the reader least are left out.
const MOST_NODES: usize = 200;

#[derive(Serialize)]
pub struct Graph {
    width: usize,
    height: usize,
    node_width: usize,
    node_height: usize,
    nodes: Vec<Node>,
    /// As SVG paths.
    edges: Vec<String>,
    left_out: usize,
}

#[derive(Serialize)]
struct Node {
    x: usize,
    y: usize,
    id: String,
    title: String,
    need: Need,
    need_in_words: &'static str,
}

/// The nodes are in the order of `all`.
pub fn of(all: &[Entry]) -> Graph {
    let entries = &all[..all.len().min(MOST_NODES)];
    let index_of: BTreeMap<_, _> = entries.iter().map(|entry| &entry.uid).zip(0..).collect();
    let mut edges = Vec::new();
    for (to, entry) in entries.iter().enumerate() {
        edges.extend(entry.account.depends_on.iter().filter_map(|uid| index_of.get(uid)).map(|from| (*from, to)));
    }
    edges.sort_unstable();
    edges.dedup();
    let mut by_id: Vec<_> = (0..entries.len()).collect();
    by_id.sort_by_key(|index| entries[*index].id);
    let corners: Vec<_> = cells(&by_id, &edges).iter().map(|(column, row)| (column * COLUMN, row * ROW)).collect();

    let node = |(entry, (x, y)): (&Entry, &(usize, usize))| Node {
        x: *x,
        y: *y,
        id: entry.id.to_string(),
        title: fitted(&rows::plain(&entry.title)),
        need: entry.need,
        need_in_words: if entry.need == Need::Clear { "clear" } else { outline::words(entry.need).1 },
    };
    let path = |(from, to): &(usize, usize)| {
        let (x1, y1) = (corners[*from].0 + WIDTH, corners[*from].1 + HEIGHT / 2);
        let (x2, y2) = (corners[*to].0, corners[*to].1 + HEIGHT / 2);
        let bend = (COLUMN - WIDTH) / 2;
        if x2 <= x1 + 2 * bend {
            return format!("M{x1} {y1}C{0} {y1} {0} {y2} {x2} {y2}", x1 + bend / 2);
        }
        // It passes other columns in the gap below its first row.
        let gap = y1 + ROW / 2;
        format!("M{x1} {y1}L{} {gap}H{}V{y2}H{x2}", x1 + bend, x2 - bend)
    };
    Graph {
        width: corners.iter().map(|(x, _)| x + WIDTH).max().unwrap_or(0),
        height: corners.iter().map(|(_, y)| y + ROW).max().unwrap_or(0),
        node_width: WIDTH,
        node_height: HEIGHT,
        nodes: entries.iter().zip(&corners).map(node).collect(),
        edges: edges.iter().map(path).collect(),
        left_out: all.len() - entries.len(),
    }
}

/// Each node's column and row. Within a column, nodes follow what they depend on, and then `order`.
fn cells(order: &[usize], edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let count = order.len();
    let mut cells = vec![(0, 0); count];
    // Receipts are anyone's text and may claim a cycle, so the passes and the columns are bounded.
    for _ in 0..count {
        for (from, to) in edges {
            cells[*to].0 = cells[*to].0.max(cells[*from].0 + 1).min(count);
        }
    }
    let (linked, alone): (Vec<usize>, Vec<usize>) =
        order.iter().partition(|node| edges.iter().any(|(from, to)| from == *node || to == *node));
    let mut rows = 0;
    for column in 0..=count {
        let wanted_row = |node: usize| edges.iter().filter(|(_, to)| *to == node).map(|(from, _)| cells[*from].1).min();
        let members = linked.iter().filter(|node| cells[**node].0 == column);
        let mut members: Vec<_> = members.map(|node| (wanted_row(*node).unwrap_or(0), *node)).collect();
        members.sort_by_key(|(row, _)| *row);
        let mut free = 0;
        for (row, node) in members {
            cells[node].1 = row.max(free);
            free = cells[node].1 + 1;
        }
        rows = rows.max(free);
    }
    for (place, node) in alone.into_iter().enumerate() {
        cells[node] = (place % COLUMNS_ON_A_PAGE, rows + place / COLUMNS_ON_A_PAGE);
    }
    cells
}

fn fitted(title: &str) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0).max(1);
        used <= TITLE_WIDTH
    };
    let start: String = title.chars().take_while(fits).collect();
    if start.len() < title.len() { start + "…" } else { start }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_package_stands_to_the_right_of_its_dependencies() {
        assert_eq!(cells(&[0, 1, 2, 3], &[(1, 2), (0, 1), (0, 2)]), [(0, 0), (1, 0), (2, 0), (0, 1)]);
    }

    #[test]
    fn no_two_share_a_cell_even_in_a_cycle() {
        let order: Vec<_> = (0..12).collect();
        assert_eq!(BTreeSet::from_iter(cells(&order, &[(0, 1), (1, 0), (2, 2), (3, 4), (3, 5)])).len(), 12);
    }
}
