//! Fits ranked pieces into a budget: what must apply first, then warnings, then the rest.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ContextItem, Kind, MEMORY_FILE, Tier};
use crate::text;

const MOST_PROVEN: usize = 2;
const MOST_WARNINGS: usize = 3;
/// A longer list would cost more than it tells of where a fact holds.
const MOST_PATHS: usize = 3;
/// In tokens. A shorter stump of a piece would say nothing.
const SHORTEST: usize = 40;
const BYTES_A_TOKEN: usize = 4;

#[derive(Clone, Copy)]
pub struct Budget {
    pub tokens: usize,
    /// Of the ordinary items.
    pub limit: usize,
    /// Hot facts do not count against the limit.
    pub spares_hot: bool,
}

impl Budget {
    pub fn counts(self, piece: &ContextItem) -> bool {
        !(self.spares_hot && piece.tier == Some(Tier::Hot))
    }
}

#[derive(Clone)]
pub struct Routed {
    pub piece: ContextItem,
    pub score: f32,
    pub why: Why,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Why {
    /// BM25.
    pub keywords: f32,
    /// The cosine, with the model.
    pub meaning: Option<f32>,
    pub shared_words: usize,
    pub on_path: bool,
    pub outcomes: f32,
    /// If not, it is here for its pin or its tier.
    pub is_relevant: bool,
}

#[derive(Default)]
pub struct Routing {
    pub must_apply: Vec<Routed>,
    pub warnings: Vec<Routed>,
    pub items: Vec<Routed>,
    pub tokens: usize,
    /// Pinned pieces that the budget had no room for.
    pub pins_left_out: usize,
    pub is_hybrid: bool,
    pub time: Duration,
}

impl Routed {
    /// As a search lists it, with its tier if that is Cold or Archived.
    pub fn search_line(&self) -> String {
        let tier = self.piece.tier.filter(|tier| *tier > Tier::Warm).map(|tier| format!(" [{tier:?}]"));
        self.line() + &tier.unwrap_or_default()
    }

    /// As an agent sees it, with the id to cite it by.
    pub fn line(&self) -> String {
        let piece = &self.piece;
        let name =
            if matches!(piece.kind, Kind::Skill | Kind::Rule) { String::new() } else { format!(" ({})", piece.id) };
        let lead = if name.is_empty() { piece.id.replacen(':', " ", 1) } else { piece.label.clone() };
        let lead = if lead.is_empty() { lead } else { lead + ": " };
        let is_partial = piece.kind == Kind::Skill || piece.text.ends_with('…');
        let file = match &piece.file {
            Some(file) if is_partial => format!(" (read {})", file.display()),
            _ => String::new(),
        };
        let paths = piece.paths.patterns();
        let is_local = piece.kind == Kind::Fact && (1..=MOST_PATHS).contains(&paths.len());
        let place = if is_local { format!(" [in {}]", text::join(paths)) } else { String::new() };
        format!("- {lead}{}{name}{place}{file}", piece.text)
    }

    pub fn to_json(&self, explain: bool) -> Value {
        let piece = &self.piece;
        let mut fields = json!({
            "id": piece.id,
            "kind": piece.kind,
            "topic": piece.topic,
            "text": piece.text,
            "score": self.score,
            "tier": piece.tier,
            "file": piece.file.as_deref().map(|file| file.to_string_lossy()),
            "global": piece.is_global,
        });
        if explain {
            fields["why"] = json!(self.why);
        }
        fields
    }

    fn tokens(&self) -> usize {
        (self.line().len() + 1).div_ceil(BYTES_A_TOKEN)
    }

    /// `None` if too little of it would be left.
    fn within(mut self, tokens: usize) -> Option<Self> {
        let whole = self.piece.text.clone();
        let mut length = whole.len();
        while self.tokens() > tokens {
            length =
                length.checked_sub((self.tokens() - tokens) * BYTES_A_TOKEN).filter(|length| *length >= SHORTEST)?;
            self.piece.text = format!("{}…", whole[..whole.floor_char_boundary(length)].trim_end());
        }
        Some(self)
    }
}

impl Routing {
    pub fn all(&self) -> impl Iterator<Item = &Routed> {
        self.must_apply.iter().chain(&self.warnings).chain(&self.items)
    }

    /// A public shape: fields may be added, and none renamed or removed.
    pub fn to_json(&self, log_id: &str, explain: bool) -> Value {
        let list = |list: &[Routed]| list.iter().map(|routed| routed.to_json(explain)).collect::<Value>();
        json!({
            "log_id": log_id,
            "mode": if self.is_hybrid { "hybrid" } else { "keyword" },
            "tokens_used": self.tokens,
            "must_apply": list(&self.must_apply),
            "warnings": list(&self.warnings),
            "items": list(&self.items),
        })
    }

    /// What must apply comes first, so that it survives a host that cuts the text short.
    pub fn text(&self) -> String {
        let lists = [("Must apply", &self.must_apply), ("Warnings", &self.warnings), ("May help", &self.items)];
        let section = |(title, list): (&str, &Vec<Routed>)| {
            format!("{title}:\n{}", list.iter().map(Routed::line).collect::<Vec<_>>().join("\n"))
        };
        let mut sections: Vec<_> = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(section).collect();
        if let Some(first) = sections.first_mut()
            && self.pins_left_out > 0
            && !self.must_apply.is_empty()
        {
            *first += &format!("\n- and {} more, for which there was no room: see {MEMORY_FILE}", self.pins_left_out);
        }
        sections.join("\n\n")
    }
}

/// A search gets one plain list.
pub(super) fn select(ranked: Vec<Routed>, budget: Budget, is_search: bool) -> Routing {
    let mut pinned = Vec::new();
    let mut proven = Vec::new();
    let mut warnings = Vec::new();
    let mut items = Vec::new();
    for mut routed in ranked {
        let is_warning =
            routed.piece.kind == Kind::Trap && routed.why.is_relevant && !routed.piece.pinned && !is_search;
        let lead = match routed.piece.kind {
            _ if is_warning => "TRAP WARNING: ",
            Kind::Trap => "Trap: ",
            _ => routed.piece.caveat,
        };
        routed.piece.text.insert_str(0, lead);
        match &routed.piece {
            _ if is_search => items.push(routed),
            piece if piece.pinned => pinned.push(routed),
            piece if piece.proven && proven.len() < MOST_PROVEN => proven.push(routed),
            _ if is_warning => warnings.push(routed),
            _ => items.push(routed),
        }
    }
    warnings.truncate(MOST_WARNINGS);
    // A package's few short invariants are promised on every route, however many facts are pinned.
    pinned.sort_by_key(|routed| routed.piece.kind != Kind::Rule || routed.tokens() > 2 * SHORTEST);
    let mut counted = 0..budget.limit;
    items.retain(|routed| !budget.counts(&routed.piece) || counted.next().is_some());
    let mut left = budget.tokens;
    let pins = pinned.len();
    let mut must_apply = fit(pinned, &mut left);
    let pins_left_out = pins - must_apply.len();
    must_apply.extend(fit(proven, &mut left));
    let warnings = fit(warnings, &mut left);
    let items = fit(items, &mut left);
    Routing { must_apply, warnings, items, tokens: budget.tokens - left, pins_left_out, ..Routing::default() }
}

/// Long pieces are shortened to an equal share before any piece is dropped.
fn fit(list: Vec<Routed>, left: &mut usize) -> Vec<Routed> {
    let mut sizes: Vec<_> = list.iter().map(Routed::tokens).collect();
    sizes.sort_unstable();
    let mut share = *left;
    let mut rest = *left;
    for (position, size) in sizes.iter().enumerate() {
        share = rest / (sizes.len() - position);
        if *size > share {
            break;
        }
        rest -= size;
    }
    let fitted = |routed: Routed| {
        // Half an invariant may say the opposite, and a fact has no file with the rest.
        if routed.piece.pinned && routed.piece.file.is_none() {
            *left = left.checked_sub(routed.tokens())?;
            return Some(routed);
        }
        let within_share = routed.clone().within(share.max(SHORTEST).min(*left));
        let fitted = within_share.or_else(|| routed.within((2 * SHORTEST).min(*left)))?;
        *left -= fitted.tokens();
        Some(fitted)
    };
    list.into_iter().filter_map(fitted).collect()
}
