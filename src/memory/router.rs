//! Ranks pieces for a task, by keywords and by meaning. What is not relevant is left out, however it ranks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::library::BREAK;
use super::selection::{Budget, Routed, Routing, Why, select};
use super::vectors::{Vectors, similarity};
use super::{Brain, ContextItem, Embedder, Kind, Tier, wording};
use crate::model::Scope;
use crate::sys::error::Result;
use crate::sys::progress::Progress;

const KEYWORD_WEIGHT: f32 = 0.3;
/// The cosine at which a piece is relevant by meaning alone, and that at which a shared word must support it.
const RELEVANT: f32 = 0.27;
const PLAUSIBLE: f32 = 0.1;
/// Among many pieces one passes those by chance. So the best must reach this much for each power of ten of them, up to a most.
const BEYOND_CHANCE: (f32, f32) = (0.1, 0.4);
/// What a shared word adds to a cosine towards that, and how many count.
const SHARED_WORD: (f32, usize) = (0.05, 3);
/// A warning that does not apply does more harm than a fact, so traps and recipes need more.
const SIMILAR_TASK: f32 = 0.4;
/// Adjustments, in standard deviations of the score.
const HOT: f32 = 0.2;
const ON_PATH: f32 = 1.0;
const OUTCOMES: f32 = 0.5;
/// Among a handful of pieces, a spread this small is chance.
const LEAST_SPREAD: (f32, f32) = (0.5, 0.05);
/// In bytes, of a piece and of a task. The model reads about 1,000.
const PASSAGE: (usize, usize) = (1000, 400);
const MOST_PASSAGES: usize = 16;
const MOST_SENTENCES: usize = 48;
const SHORTLIST: usize = 60;
/// Beyond the limit, for those that turn out to be twins or that a bonus lifts.
const SPARE: usize = 15;
/// Words of nearly any task, which make nothing relevant to it.
const GENERIC: &[&str] =
    &["add", "chang", "cod", "fil", "fix", "get", "mak", "new", "not", "updat", "use", "work", "writ"];

pub struct Task<'a> {
    pub text: &'a str,
    /// Where the work will happen, if that is known.
    pub paths: &'a Scope,
    /// A search wants matches alone: nothing that is merely pinned or Hot.
    pub is_search: bool,
}

pub struct Router<'a> {
    brain: &'a Brain,
    pub pieces: Vec<ContextItem>,
    by_row: HashMap<i64, Vec<usize>>,
    standings: HashMap<String, f32>,
    /// Those that are routed by a path, a pin or their tier, whatever their words.
    special: Vec<usize>,
    model: Option<(Embedder, Vectors)>,
    /// The model, after it has failed.
    failed_model: Option<(Embedder, Vectors)>,
    /// How many passages had no vector yet.
    pub embedded: usize,
}

impl<'a> Router<'a> {
    pub fn new(brain: &'a Brain, pieces: Vec<ContextItem>) -> Result<Self> {
        let mut by_row: HashMap<_, Vec<_>> = HashMap::new();
        for (position, row) in brain
            .index(&pieces.iter().map(|piece| piece.searched.as_str()).collect::<Vec<_>>())?
            .into_iter()
            .enumerate()
        {
            by_row.entry(row).or_default().push(position);
        }
        let is_special =
            |piece: &ContextItem| piece.pinned || piece.tier == Some(Tier::Hot) || !piece.paths.is_read_only();
        let special = (0..pieces.len()).filter(|position| is_special(&pieces[*position])).collect();
        Ok(Self {
            brain,
            pieces,
            by_row,
            standings: brain.standings()?,
            special,
            model: None,
            failed_model: None,
            embedded: 0,
        })
    }

    /// Embeds what has changed. Each vector is stored as it comes, so a stop loses none.
    pub fn use_model(&mut self, embedder: Embedder, for_many_queries: bool, progress: &dyn Progress) -> Result<()> {
        let mut rows = Vec::new();
        let mut missing = Vec::new();
        for (position, piece) in self.pieces.iter().enumerate() {
            for passage in piece_passages(piece) {
                let vector = self.brain.vector(&passage)?;
                if vector.is_none() {
                    missing.push((rows.len(), passage));
                }
                rows.push((position, vector.unwrap_or_default()));
            }
        }
        let mut made = embedder.start(missing.iter().map(|(_, passage)| passage.clone()).collect());
        let stored = made.try_for_each(|made| {
            let (position, vector) = made?;
            self.embedded += 1;
            if missing.len() > SHORTLIST {
                progress.activity("memory", &format!("indexing, {} of {}", self.embedded, missing.len()));
            }
            self.brain.store_vector(&missing[position].1, &vector).map(|()| rows[missing[position].0].1 = vector)
        });
        progress.rest("memory");
        stored.map(|()| self.model = Some((embedder, Vectors::new(rows, for_many_queries))))
    }

    pub fn use_keywords(&mut self) {
        self.failed_model = self.model.take();
    }

    /// For a router that lives long, which one crash of the model must not leave on keywords.
    pub fn try_model_again(&mut self) {
        if let Some(model) = self.failed_model.take() {
            self.model = Some(model);
        }
    }

    pub fn is_hybrid(&self) -> bool {
        self.model.is_some()
    }

    pub fn route(&self, task: &Task, budget: Budget) -> Result<Routing> {
        let started = Instant::now();
        let pending = self.model.as_ref().map(|(embedder, _)| embedder.start(task_passages(task.text)));
        let mut seen = BTreeSet::new();
        let terms: Vec<_> = wording::terms(task.text).into_iter().filter(|term| seen.insert(term.clone())).collect();
        let mut keywords = vec![0.0; self.pieces.len()];
        for (row, score) in self.brain.bm25(&terms)? {
            self.by_row.get(&row).into_iter().flatten().for_each(|position| keywords[*position] = score);
        }
        let queries: Vec<_> =
            pending.into_iter().flatten().map(|made| made.map(|(_, vector)| vector)).collect::<Result<_>>()?;

        let mentioned = task
            .text
            .split_whitespace()
            .map(|word| word.trim_matches(|c| "`'\"(),.:;".contains(c)))
            .filter(|word| self.is_a_path(word));
        let mentioned = Scope::try_from(
            mentioned
                .filter(|word| Scope::try_from(vec![(*word).to_owned()]).is_ok())
                .take(50)
                .map(str::to_owned)
                .collect::<Vec<_>>(),
        );
        let places: Vec<_> = mentioned
            .iter()
            .chain([task.paths])
            .filter(|scope| !scope.patterns().iter().any(|pattern| pattern == "**"))
            .collect();
        let knows_its_paths = places.contains(&task.paths) && !task.paths.is_read_only();
        let stems: BTreeSet<_> =
            terms.iter().map(|term| wording::stem(term)).filter(|stem| !GENERIC.contains(stem)).collect();

        let mut ranked = Vec::new();
        let mut shortlist = Vec::from_iter(self.shortlist(&keywords, &queries, budget.limit));
        shortlist.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
        let shared_with = |text: &str| {
            let own = wording::terms(text);
            own.iter()
                .map(|term| wording::stem(term))
                .filter(|stem| stems.contains(stem))
                .collect::<BTreeSet<_>>()
                .len()
        };
        // One word from each of a command's tasks makes none of them similar.
        let shared_words = |position: usize| match &self.pieces[position] {
            ContextItem { kind: Kind::Recipe | Kind::Trap, searched, .. } => {
                searched.split(BREAK).map(shared_with).max().unwrap_or(0)
            }
            piece => shared_with(&piece.searched),
        };
        let bar = (BEYOND_CHANCE.0 * (self.pieces.len() as f32).log10()).min(BEYOND_CHANCE.1);
        let is_beyond_chance = shortlist.iter().any(|(position, (_, meaning))| {
            meaning.is_some_and(|meaning| {
                meaning + SHARED_WORD.0 * shared_words(*position).min(SHARED_WORD.1) as f32 >= bar
            })
        });
        for (position, (score, meaning)) in shortlist {
            let piece = &self.pieces[position];
            let is_plain =
                !matches!(piece.kind, Kind::Trap | Kind::Recipe) && self.special.binary_search(&position).is_err();
            if is_plain && ranked.len() >= budget.limit + SPARE {
                continue;
            }
            let shared = shared_words(position);
            let on_path = places.iter().any(|place| touches(place, &piece.paths));
            let is_learned = matches!(piece.kind, Kind::Trap | Kind::Recipe);
            let by_words = match meaning {
                _ if shared == stems.len() && keywords[position] > 0.0 => true,
                Some(meaning) if is_learned => meaning >= SIMILAR_TASK,
                Some(meaning) => is_beyond_chance && (meaning >= RELEVANT || (meaning >= PLAUSIBLE && shared > 0)),
                None => shared >= if is_learned || stems.len() > 25 { 2 } else { 1 },
            };
            // What a correction taught holds for those paths, and not for others that are described alike.
            let is_elsewhere = piece.kind == Kind::Trap && knows_its_paths && !piece.paths.is_read_only();
            let is_relevant = on_path || (by_words && !is_elsewhere);
            let is_hot = piece.tier == Some(Tier::Hot);
            if is_relevant || (!task.is_search && (piece.pinned || is_hot)) {
                let outcomes = OUTCOMES * self.standings.get(&piece.id).copied().unwrap_or(0.0);
                let why =
                    Why { keywords: keywords[position], meaning, shared_words: shared, on_path, outcomes, is_relevant };
                let score = score + outcomes + if is_hot { HOT } else { 0.0 } + if on_path { ON_PATH } else { 0.0 };
                ranked.push((position, Routed { piece: piece.clone(), score, why }));
            }
        }
        ranked.sort_by(|(_, a), (_, b)| b.why.is_relevant.cmp(&a.why.is_relevant).then(b.score.total_cmp(&a.score)));
        let mut distinct: Vec<(usize, Routed)> = Vec::new();
        for (position, routed) in ranked {
            let is_plain = |routed: &Routed| {
                budget.counts(&routed.piece)
                    && !routed.piece.pinned
                    && !routed.piece.proven
                    && routed.piece.kind != Kind::Trap
            };
            let is_wanted =
                !is_plain(&routed) || distinct.iter().filter(|(_, other)| is_plain(other)).count() < budget.limit;
            if is_wanted && (task.is_search || !distinct.iter().any(|(better, _)| self.are_twins(*better, position))) {
                distinct.push((position, routed));
            }
        }
        let routing = select(distinct.into_iter().map(|(_, routed)| routed).collect(), budget, task.is_search);
        Ok(Routing { is_hybrid: self.is_hybrid(), time: started.elapsed(), ..routing })
    }

    /// A file's name, or a folder that some piece is about. Not "and/or", and no URL.
    fn is_a_path(&self, word: &str) -> bool {
        let mut roots = self.special.iter().flat_map(|position| self.pieces[*position].paths.roots());
        let is_known_folder =
            word.split_once('/').is_some_and(|(top, _)| !top.is_empty() && roots.any(|root| root.starts_with(top)));
        !word.contains("://") && (std::path::Path::new(word).extension().is_some() || is_known_folder)
    }

    /// How long the model alone takes over this text.
    pub fn embedding_time(&self, text: &str) -> Option<Duration> {
        let started = Instant::now();
        self.model.as_ref().map(|(embedder, _)| embedder.start(task_passages(text)).count()).map(|_| started.elapsed())
    }

    /// The best by both scores, each standardised, and the special ones; each with its score and its cosine.
    fn shortlist(&self, keywords: &[f32], queries: &[Vec<f32>], limit: usize) -> BTreeMap<usize, (f32, Option<f32>)> {
        let best = |mut scored: Vec<(usize, f32)>| {
            let count = (SHORTLIST + limit).min(scored.len());
            if count < scored.len() {
                scored.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1));
            }
            scored.into_iter().take(count).map(|(position, _)| position)
        };
        let by_keywords = standardiser(keywords, LEAST_SPREAD.0);
        let matching = best(keywords.iter().copied().enumerate().filter(|(_, score)| *score > 0.0).collect());
        let Some((_, vectors)) = self.model.as_ref().filter(|_| !queries.is_empty()) else {
            return matching
                .chain(self.special.iter().copied())
                .map(|position| (position, (by_keywords(keywords[position]), None)))
                .collect();
        };
        let (near, sample) = vectors.candidates(queries, self.pieces.len());
        let sampled: Vec<_> = sample.iter().map(|position| vectors.closeness(*position, queries)).collect();
        let by_meaning = standardiser(&sampled, LEAST_SPREAD.1);
        let score = |position: usize, meaning| {
            KEYWORD_WEIGHT * by_keywords(keywords[position]) + (1.0 - KEYWORD_WEIGHT) * by_meaning(meaning)
        };
        let others = near.into_iter().chain(matching).map(|position| (position, vectors.closeness(position, queries)));
        let scored = sample
            .iter()
            .copied()
            .zip(sampled.iter().copied())
            .chain(others)
            .map(|(position, meaning)| (position, score(position, meaning)));
        let listed = best(scored.collect())
            .chain(self.special.iter().copied())
            .map(|position| (position, vectors.closeness(position, queries)));
        listed.map(|(position, meaning)| (position, (score(position, meaning), Some(meaning)))).collect()
    }

    /// Whether two facts say the same.
    pub fn are_twins(&self, a: usize, b: usize) -> bool {
        let vectors = self.model.as_ref().and_then(|(_, vectors)| vectors.of(a).zip(vectors.of(b)));
        let close = vectors.map(|(a, b)| similarity(a, b));
        let a = &self.pieces[a];
        let b = &self.pieces[b];
        (a.kind, b.kind) == (Kind::Fact, Kind::Fact)
            && a.caveat == b.caveat
            && (a.pinned || !b.pinned)
            && (a.label == b.label || a.label.is_empty() || b.label.is_empty())
            && close.is_none_or(|close| close > 0.6)
            && wording::say_the_same(&a.text, &b.text, close)
    }

    /// Pairs of an earlier piece and a later one that says the same. It needs the model.
    pub fn twins(&self) -> Vec<(usize, usize)> {
        let Some((_, vectors)) = &self.model else { return Vec::new() };
        let mut pairs: BTreeMap<usize, usize> = BTreeMap::new();
        for later in 0..self.pieces.len() {
            let (near, sample) =
                vectors.candidates(&Vec::from_iter(vectors.of(later).map(<[f32]>::to_vec)), self.pieces.len());
            let first = near
                .into_iter()
                .chain(sample)
                .filter(|earlier| *earlier < later && !pairs.contains_key(earlier) && self.are_twins(*earlier, later))
                .min();
            pairs.extend(first.map(|earlier| (later, earlier)));
        }
        pairs.into_iter().map(|(later, earlier)| (earlier, later)).collect()
    }

    /// Drops from the index all that is not one of these pieces.
    pub fn vacuum(&self) -> Result<()> {
        let passages: Vec<_> = self.pieces.iter().flat_map(piece_passages).collect();
        self.brain.keep_only(self.pieces.iter().map(|piece| &piece.searched).chain(&passages).map(String::as_str))
    }
}

/// Two patterns overlap when in doubt. A named file leaves none.
fn touches(place: &Scope, paths: &Scope) -> bool {
    let is_a_file =
        |(pattern, root): &(&String, PathBuf)| root.as_os_str() == pattern.as_str() && root.extension().is_some();
    let (files, others): (Vec<_>, Vec<_>) = place.patterns().iter().zip(place.roots()).partition(is_a_file);
    let overlaps =
        |(pattern, _): &(&String, _)| Scope::try_from(vec![(*pattern).clone()]).is_ok_and(|one| one.overlaps(paths));
    others.iter().any(overlaps) || files.iter().any(|file| overlaps(file) && paths.matcher().covers(&file.1))
}

fn piece_passages(piece: &ContextItem) -> Vec<String> {
    piece.searched.splitn(MOST_PASSAGES, BREAK).flat_map(|part| passages(part, PASSAGE.0)).collect()
}

/// In a long task, one sentence may be all that bears on a piece, and a passage would average it away.
fn task_passages(text: &str) -> Vec<String> {
    let mut all = passages(text, PASSAGE.1);
    if all.len() > 1 {
        let mut seen = BTreeSet::new();
        let sentences =
            sentences(text).map(str::trim).filter(|sentence| sentence.split(' ').count() > 3 && seen.insert(*sentence));
        all.extend(sentences.take(MOST_SENTENCES).map(|sentence| crate::text::clip(sentence, PASSAGE.0)));
    }
    all
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". "))
}

fn standardiser(scores: &[f32], least_spread: f32) -> impl Fn(f32) -> f32 + use<> {
    let count = scores.len().max(1) as f32;
    let mean = scores.iter().sum::<f32>() / count;
    let spread = (scores.iter().map(|score| (score - mean).powi(2)).sum::<f32>() / count).sqrt().max(least_spread);
    move |score| (score - mean) / spread
}

/// Cuts at the ends of lines and sentences. A text too long for the most passages gets longer ones, which the model clips.
fn passages(text: &str, size: usize) -> Vec<String> {
    let size = size.max(text.len() / MOST_PASSAGES);
    let mut passages: Vec<String> = Vec::new();
    for sentence in sentences(text) {
        match passages.last_mut() {
            Some(last) if last.len() + sentence.len() <= size => *last += sentence,
            _ => passages.push(sentence.to_owned()),
        }
    }
    passages
        .iter()
        .map(|passage| crate::text::clip(passage.trim(), 2 * PASSAGE.0))
        .filter(|passage| !passage.is_empty())
        .collect()
}
