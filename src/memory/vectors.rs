//! Finds the vectors near a query: by an exact scan, or for a large set in a long-running process through a graph.

use hnsw_rs::prelude::{Distance, Hnsw};

/// Below this a scan takes about a millisecond, and building the graph never pays.
const LARGE: usize = 10_000;
const NEIGHBOURS: usize = 64;
/// One in this many is compared exactly beside the graph's, which gives the mean and the spread.
const SAMPLED: usize = 40;

pub struct Vectors {
    /// Each with the position of the piece that it is part of.
    rows: Vec<(usize, Vec<f32>)>,
    graph: Option<Hnsw<'static, f32, Cosine>>,
}

/// The crate's own distance asserts that a dot product is at most 1, which rounding breaks.
struct Cosine;

impl Distance<f32> for Cosine {
    fn eval(&self, a: &[f32], b: &[f32]) -> f32 {
        (1.0 - similarity(a, b)).max(0.0)
    }
}

/// The cosine of two unit vectors. Sixteen sums side by side let the compiler use vector instructions.
pub fn similarity(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}

impl Vectors {
    pub fn new(rows: Vec<(usize, Vec<f32>)>, for_many_queries: bool) -> Self {
        let most_scanned = if for_many_queries { LARGE } else { usize::MAX };
        Self::with_graph_above(most_scanned, rows)
    }

    fn with_graph_above(most_scanned: usize, rows: Vec<(usize, Vec<f32>)>) -> Self {
        if rows.len() <= most_scanned {
            return Self { rows, graph: None };
        }
        let graph = Hnsw::new(16, rows.len(), 16, 100, Cosine);
        let numbered = rows.iter().enumerate().map(|(row, (_, vector))| (vector.as_slice(), row)).collect();
        graph.parallel_insert_slice(&numbered);
        Self { rows, graph: Some(graph) }
    }

    /// The vector of a piece's start.
    pub fn of(&self, piece: usize) -> Option<&[f32]> {
        self.rows_of(piece).first().map(|(_, vector)| vector.as_slice())
    }

    pub fn closeness(&self, piece: usize, queries: &[Vec<f32>]) -> f32 {
        let pairs =
            self.rows_of(piece).iter().flat_map(|(_, vector)| queries.iter().map(|query| similarity(vector, query)));
        pairs.fold(-1.0, f32::max)
    }

    /// The pieces that are worth comparing with the queries, and those that stand for all in statistics.
    pub fn candidates(&self, queries: &[Vec<f32>], pieces: usize) -> (Vec<usize>, Vec<usize>) {
        let Some(graph) = &self.graph else { return (Vec::new(), (0..pieces).collect()) };
        let near = queries.iter().flat_map(|query| graph.search(query, NEIGHBOURS, NEIGHBOURS));
        (near.map(|found| self.rows[found.d_id].0).collect(), (0..pieces).step_by(SAMPLED).collect())
    }

    fn rows_of(&self, piece: usize) -> &[(usize, Vec<f32>)] {
        let rest = &self.rows[self.rows.partition_point(|(owner, _)| *owner < piece)..];
        &rest[..rest.iter().take_while(|(owner, _)| *owner == piece).count()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: usize = 100;

    /// Two for each piece, so that a row's number is not that of its piece.
    fn rows() -> Vec<(usize, Vec<f32>)> {
        let mut random = fastrand::Rng::with_seed(3);
        let mut unit = || (0..16).map(|_| if random.bool() { 0.25 } else { -0.25 }).collect();
        (0..2 * PIECES).map(|row| (row / 2, unit())).collect()
    }

    #[test]
    fn the_graph_finds_the_piece_that_a_query_came_from() {
        let (piece, query) = rows().swap_remove(77);
        let (near, _) = Vectors::with_graph_above(PIECES, rows()).candidates(&[query], PIECES);
        assert_eq!(near.first(), Some(&piece));
    }

    #[test]
    fn a_small_set_is_scanned_whole() {
        let (_, query) = rows().swap_remove(77);
        let (_, scanned) = Vectors::new(rows(), true).candidates(&[query], PIECES);
        assert_eq!(scanned.len(), PIECES);
    }

    #[test]
    fn a_piece_is_as_close_as_its_closest_passage() {
        let (piece, query) = rows().swap_remove(77);
        assert!(Vectors::new(rows(), false).closeness(piece, &[query]) > 0.99);
    }
}
