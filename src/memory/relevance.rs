//! Decides which of the best-ranked pieces bear on a task. What does not is left out, however it ranks.
//!
//! `docs/benchmarks.md` says on which data the thresholds were chosen.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::library::BREAK;
use super::places::Places;
use super::selection::Why;
use super::{ContextItem, Kind, Task, Tier, intent, terms};
use crate::text;

/// The cosine at which a piece is relevant by meaning alone, and that at which a shared word must support it.
const RELEVANT: f32 = 0.27;
const PLAUSIBLE: f32 = 0.1;
/// Among many pieces one passes those by chance. So the best must reach this much for each power of ten of them, up to a most.
const BEYOND_CHANCE: f32 = 0.1;
const BEYOND_ANY_CHANCE: f32 = 0.4;
/// What a shared word adds to a cosine towards that, and how many count.
const SHARED_WORD: f32 = 0.05;
const MOST_SHARED_WORDS: usize = 3;
/// The cosine for a piece that nobody chose to store: a learned trap or recipe, or a part of a long file.
const CLOSE: f32 = 0.4;
/// No small talk is this near to a piece.
const CERTAIN: f32 = 0.35;
/// In standard deviations. All of a project's facts resemble its tasks, so a piece must also stand out from the others.
const STANDS_OUT: f32 = 1.55;
/// Among fewer pieces the bar sinks, and with this few it is their mean.
const MANY_PIECES: f32 = 60.0;
const FEW_PIECES: f32 = 6.0;
/// A piece this near to the best one needs no more.
const NEAR_THE_BEST: f32 = 0.5;
/// Adjustments of the score, in standard deviations.
const HOT: f32 = 0.2;
const ON_PATH: f32 = 1.4;
const ELSEWHERE: f32 = -0.75;
const OUTCOMES: f32 = 0.5;
/// With more stems than this, a task shares one with some piece by chance.
const LONG_TASK: usize = 25;
/// Stems of nearly any task, which make nothing relevant to it.
const GENERIC: &str = "add chang cod fil fix get mak new not updat use work writ";

/// How a piece's words match a task's.
#[derive(Clone, Copy)]
pub struct Scores {
    /// The other two, standardised and weighted.
    pub text: f32,
    pub keywords: f32,
    pub meaning: Option<f32>,
}

pub struct Candidate {
    pub position: usize,
    pub score: f32,
    pub why: Why,
    /// It matches so well that the prompt cannot be small talk.
    pub is_certain: bool,
}

/// A task, reduced to what pieces are held against.
pub struct Subject<'a> {
    pieces: &'a [ContextItem],
    standings: &'a HashMap<String, f32>,
    stems: BTreeSet<String>,
    places: Places,
    is_search: bool,
    is_question: bool,
}

/// What the shortlist as a whole asks of each piece on it.
struct Bars {
    is_beyond_chance: bool,
    least_score: f32,
}

impl<'a> Subject<'a> {
    pub fn of(task: &Task, terms: &[String], pieces: &'a [ContextItem], standings: &'a HashMap<String, f32>) -> Self {
        let stems = terms.iter().map(|term| terms::stem(term)).filter(|stem| !text::among(stem, GENERIC));
        Self {
            pieces,
            standings,
            stems: stems.map(str::to_owned).collect(),
            places: Places::of(task, pieces),
            is_search: task.is_search,
            is_question: intent::is_question(task.text),
        }
    }

    /// Whether a piece may be routed whatever its words.
    pub fn always_weighs(&self, piece: &ContextItem) -> bool {
        self.is_standing(piece) || self.is_on_path(piece)
    }

    /// The relevant pieces, best first, and then those that are only pinned or Hot.
    pub fn choose(&self, shortlist: BTreeMap<usize, Scores>) -> Vec<Candidate> {
        let shared: Vec<_> = shortlist.keys().map(|position| self.shared_words(&self.pieces[*position])).collect();
        let bars = self.bars(&shortlist, &shared);
        let weighed = shortlist.into_iter().zip(shared);
        let mut chosen: Vec<_> =
            weighed.filter_map(|((position, scores), shared)| self.weigh(position, scores, shared, &bars)).collect();
        chosen.sort_by(|a, b| b.why.is_relevant.cmp(&a.why.is_relevant).then(b.score.total_cmp(&a.score)));
        chosen
    }

    fn bars(&self, shortlist: &BTreeMap<usize, Scores>, shared: &[usize]) -> Bars {
        let count = self.pieces.len() as f32;
        let chance = (BEYOND_CHANCE * count.log10()).min(BEYOND_ANY_CHANCE);
        let is_beyond_chance = shortlist.values().zip(shared).any(|(scores, shared)| {
            let support = SHARED_WORD * (*shared).min(MOST_SHARED_WORDS) as f32;
            scores.meaning.is_some_and(|meaning| meaning + support >= chance)
        });
        if self.is_search || count <= FEW_PIECES {
            return Bars { is_beyond_chance, least_score: f32::MIN };
        }
        let crowding = (count / FEW_PIECES).log(MANY_PIECES / FEW_PIECES).min(1.0);
        let best = shortlist.values().map(|scores| scores.text).fold(f32::MIN, f32::max);
        Bars { is_beyond_chance, least_score: (STANDS_OUT * crowding).min(best - NEAR_THE_BEST) }
    }

    fn weigh(&self, position: usize, scores: Scores, shared_words: usize, bars: &Bars) -> Option<Candidate> {
        let piece = &self.pieces[position];
        let on_path = self.is_on_path(piece);
        let is_elsewhere = self.places.lie_outside(&piece.paths);
        if is_elsewhere && holds_only_on_its_paths(piece) && !piece.pinned {
            return None;
        }
        let outcomes = OUTCOMES * self.standings.get(&piece.id).copied().unwrap_or(0.0);
        let mut score = scores.text + outcomes;
        if on_path {
            score += ON_PATH;
        } else if is_elsewhere {
            score += ELSEWHERE;
        }
        if piece.tier == Some(Tier::Hot) {
            score += HOT;
        }
        let has_every_word = shared_words == self.stems.len() && scores.keywords > 0.0;
        let matches = score >= bars.least_score && self.matches(piece, scores, shared_words, bars);
        let is_relevant = on_path || has_every_word || matches;
        let Scores { keywords, meaning, .. } = scores;
        let why = Why { keywords, meaning, shared_words, on_path, outcomes, is_relevant, is_partner: false };
        let is_certain = has_every_word || meaning.is_some_and(|meaning| meaning >= CERTAIN);
        (is_relevant || self.is_standing(piece)).then_some(Candidate { position, score, why, is_certain })
    }

    fn matches(&self, piece: &ContextItem, scores: Scores, shared_words: usize, bars: &Bars) -> bool {
        let needs_more = !self.is_search && (is_learned(piece) || piece.kind == Kind::Instruction);
        match scores.meaning {
            Some(meaning) if needs_more => meaning >= CLOSE,
            Some(meaning) => bars.is_beyond_chance && meaning >= if shared_words > 0 { PLAUSIBLE } else { RELEVANT },
            None if needs_more || self.stems.len() > LONG_TASK => shared_words >= 2,
            None => shared_words >= 1,
        }
    }

    /// A pinned piece holds for every task. Hot facts are what most work has needed, and a question is no work.
    fn is_standing(&self, piece: &ContextItem) -> bool {
        let is_usual = piece.tier == Some(Tier::Hot) && !self.is_question && !self.places.lie_outside(&piece.paths);
        !self.is_search && (piece.pinned || is_usual)
    }

    /// An instruction's paths say where it holds, and not what it is about.
    fn is_on_path(&self, piece: &ContextItem) -> bool {
        piece.kind != Kind::Instruction && self.places.touch(&piece.paths)
    }

    fn shared_words(&self, piece: &ContextItem) -> usize {
        let shared_with = |text: &str| {
            let own = terms::terms(text);
            let stems: BTreeSet<_> = own.iter().map(|term| terms::stem(term)).collect();
            stems.into_iter().filter(|stem| self.stems.contains(*stem)).count()
        };
        if is_learned(piece) {
            // One word from each of a command's tasks makes none of them similar.
            piece.searched.split(BREAK).map(shared_with).max().unwrap_or(0)
        } else {
            shared_with(&piece.searched)
        }
    }
}

/// A recipe or a trap that is no fact of MEMORY.md.
fn is_learned(piece: &ContextItem) -> bool {
    matches!(piece.kind, Kind::Trap | Kind::Recipe) && piece.tier.is_none()
}

/// What a correction taught holds for those paths, and not for others that are described alike.
fn holds_only_on_its_paths(piece: &ContextItem) -> bool {
    is_learned(piece) || piece.kind == Kind::Instruction
}
