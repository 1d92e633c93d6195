//! Fits ranked pieces into a budget: what must apply first, then warnings, then the rest.
//!
//! Standing rules leave room for what is relevant, and a fact never comes without a newer one that it is paired with.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ContextItem, Kind, MEMORY_FILE, Tier};
use crate::text;

const MOST_PROVEN: usize = 2;
const MOST_WARNINGS: usize = 3;
/// The rest of a file is a read away, unlike a fact.
const MOST_INSTRUCTIONS: usize = 3;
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
    /// For a fact that is paired with others: the ids of those that are newer.
    pub pairing: Option<Vec<String>>,
}

#[derive(Clone, Copy, serde::Serialize)]
#[cfg_attr(test, derive(Default, schemars::JsonSchema))]
pub struct Why {
    /// The score for keywords (BM25).
    pub keywords: f32,
    /// The cosine between the item and the task, if the model was used.
    pub meaning: Option<f32>,
    /// How many words it shares with the task.
    pub shared_words: usize,
    /// Whether its paths cover the place of the work.
    pub on_path: bool,
    /// What the outcomes of earlier work add to its score.
    pub outcomes: f32,
    /// Whether it matches the task. If not, it was chosen for its pin or its tier.
    pub is_relevant: bool,
    /// Whether it came with a fact that it is paired with. The other fields then describe that fact.
    pub is_partner: bool,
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
        let name = if matches!(piece.kind, Kind::Skill | Kind::Rule) {
            String::new()
        } else {
            format!(" ({}{})", piece.place.as_ref().unwrap_or(&piece.id), self.age())
        };
        let lead = if name.is_empty() { piece.id.replacen(':', " ", 1) } else { piece.label.clone() };
        let lead = if lead.is_empty() { lead } else { lead + ": " };
        let is_partial = piece.kind == Kind::Skill || piece.text.ends_with('…');
        let file = match &piece.file {
            Some(file) if is_partial && piece.place.is_none() => format!(" (read {})", file.display()),
            _ => String::new(),
        };
        let paths = piece.paths.patterns();
        let is_local = matches!(piece.kind, Kind::Fact | Kind::Instruction) && (1..=MOST_PATHS).contains(&paths.len());
        let place = if is_local { format!(" [in {}]", text::join(paths)) } else { String::new() };
        format!("- {lead}{}{name}{place}{file}", piece.text)
    }

    /// What tells the facts of a pair apart.
    fn age(&self) -> String {
        let Some(newer) = &self.pairing else { return String::new() };
        let date = self.piece.date.map(|date| format!(", {date}")).unwrap_or_default();
        if newer.is_empty() { date } else { format!("{date}, older than {}", text::join(newer)) }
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
        if let Some(place) = &piece.place {
            fields["place"] = json!(place);
        }
        if let Some(newer) = &self.pairing {
            fields["date"] = json!(piece.date.map(|date| date.to_string()));
            fields["older_than"] = json!(newer);
        }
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

    /// Where there was no room for the newer fact of a pair, the older would mislead.
    fn drop_older_halves(&mut self) {
        let ids: Vec<_> = self.all().map(|routed| routed.piece.id.clone()).collect();
        let has_its_newer = |routed: &Routed| routed.pairing.iter().flatten().all(|newer| ids.contains(newer));
        self.warnings.retain(has_its_newer);
        self.items.retain(has_its_newer);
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
        if self.pins_left_out > 0 && !sections.is_empty() {
            let note = format!("for which there was no room: see {MEMORY_FILE} and the project's rules");
            if self.must_apply.is_empty() {
                sections
                    .insert(0, format!("Must apply:\n- {}, {note}", text::count(self.pins_left_out, "pinned item")));
            } else {
                sections[0] += &format!("\n- and {} more, {note}", self.pins_left_out);
            }
        }
        sections.join("\n\n")
    }
}

/// The ranked pieces, by where they are shown.
#[derive(Default)]
struct Lists {
    pinned: Vec<Routed>,
    proven: Vec<Routed>,
    warnings: Vec<Routed>,
    items: Vec<Routed>,
}

/// A search gets one plain list.
pub(super) fn select(ranked: Vec<Routed>, budget: Budget, is_search: bool) -> Routing {
    let Lists { mut pinned, proven, warnings, mut items } = Lists::of(ranked, is_search);
    let mut counted = 0..budget.limit;
    items.retain(|routed| !budget.counts(&routed.piece) || counted.next().is_some());
    // What only is Hot, and further parts of long files, get the room that the others leave.
    let mut best_instruction = 0..1;
    let (relevant, spare): (Vec<_>, Vec<_>) = items.into_iter().partition(|routed| {
        routed.why.is_relevant
            && (is_search || routed.piece.kind != Kind::Instruction || best_instruction.next().is_some())
    });
    let (instructions, usual): (Vec<_>, Vec<_>) = spare.into_iter().partition(|routed| routed.why.is_relevant);
    // A package's few short invariants come first, and then the facts, which cannot be shortened.
    let is_invariant = |routed: &Routed| routed.piece.kind == Kind::Rule && routed.tokens() <= 2 * SHORTEST;
    pinned.sort_by_key(|routed| (!is_invariant(routed), routed.piece.file.is_some()));

    let wanted: usize = proven.iter().chain(&warnings).chain(&relevant).map(Routed::tokens).sum();
    let reserved = wanted.min(budget.tokens / 2);
    let mut left = budget.tokens - reserved;
    let pins = pinned.len();
    let mut must_apply = fit(pinned, &mut left);
    let pins_left_out = pins - must_apply.len();
    left += reserved;
    must_apply.extend(fit(proven, &mut left));

    // Warnings and other relevant pieces share what is left.
    let warned: Vec<_> = warnings.iter().map(|routed| routed.piece.id.clone()).collect();
    let fitted = fit(warnings.into_iter().chain(relevant).collect(), &mut left);
    let (warnings, mut items): (Vec<_>, Vec<_>) =
        fitted.into_iter().partition(|routed| warned.contains(&routed.piece.id));
    items.extend(usual.into_iter().chain(instructions).filter_map(|routed| whole(routed, &mut left)));

    let mut routing = Routing { must_apply, warnings, items, pins_left_out, ..Routing::default() };
    routing.drop_older_halves();
    routing.tokens = routing.all().map(Routed::tokens).sum();
    routing
}

impl Lists {
    fn of(ranked: Vec<Routed>, is_search: bool) -> Self {
        let mut lists = Self::default();
        let mut instructions = 0..MOST_INSTRUCTIONS;
        for mut routed in ranked {
            let is_trap = routed.piece.kind == Kind::Trap;
            let is_warning = is_trap
                && routed.why.is_relevant
                && !routed.piece.pinned
                && !is_search
                && lists.warnings.len() < MOST_WARNINGS;
            let lead = match is_trap {
                true if is_warning => "TRAP WARNING: ",
                true => "Trap: ",
                false => routed.piece.caveat,
            };
            if let Some(doubt) = routed.piece.doubt {
                routed.piece.text.insert_str(0, &format!("(May be out of date: {doubt}.) "));
            }
            routed.piece.text.insert_str(0, lead);
            match &routed.piece {
                _ if is_search => lists.items.push(routed),
                piece if piece.pinned => lists.pinned.push(routed),
                piece if piece.proven && lists.proven.len() < MOST_PROVEN => lists.proven.push(routed),
                _ if is_warning => lists.warnings.push(routed),
                // Learned traps can be many, and only those that somebody stored go on as ordinary items.
                piece if is_trap && piece.tier.is_none() => {}
                piece if piece.kind == Kind::Instruction && instructions.next().is_none() => {}
                _ => lists.items.push(routed),
            }
        }
        lists
    }
}

fn whole(routed: Routed, left: &mut usize) -> Option<Routed> {
    *left = left.checked_sub(routed.tokens())?;
    Some(routed)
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
            return whole(routed, left);
        }
        let within_share = routed.clone().within(share.max(SHORTEST).min(*left));
        let fitted = within_share.or_else(|| routed.within((2 * SHORTEST).min(*left)))?;
        *left -= fitted.tokens();
        Some(fitted)
    };
    list.into_iter().filter_map(fitted).collect()
}
