//! Comments that say what the code beside them already says.

use super::comment::{Comment, LONG_PASSAGE, Placement};
use super::keep;
use super::words::{Prose, Words};
use crate::text::stem::name_stem;

const LONGEST: usize = 10;
const FEW_LINES: usize = 3;
/// How much of a line of code is read, which bounds the work on minified files.
const LONGEST_LINE: usize = 400;

static FILLER: Words = Words::new(
    "a an the this that these those it its it's their our we us to of for in on at by from with into as and or if is are \
     be has have was were all any each every some new current given specified provided here now then also just first \
     next finally up out over through back whether there using via one based when already not doesn isn t s",
);

/// Verbs for what statements do. Code seldom spells them out, so their absence from it tells nothing.
static ACTIONS: Words = Words::new(
    "accumulate activate add aggregate append apply assert assign attach build cache calculate call cancel capture \
     check clean cleanup clear close collect combine commit compare compute configure connect construct convert copy \
     count create declare decode decrement define delegate delete deserialize destroy determine disable disconnect \
     dispatch display do download draw emit enable encode ensure execute exit expand export extract fetch fill filter \
     find format forward gather generate get grab group handle hide import increase increment init initialise \
     initialize insert install instantiate invoke iterate join launch limit load lock log look loop make map mark \
     merge mock move navigate normalize notify open output parse pass perform populate prepare print process publish \
     push query raise read record refresh register release reload remove rename render replace reset resolve restart \
     restore retrieve return run sanitize save schedule search select send serialize set setup show simulate skip \
     sleep sort spawn split start stop store subscribe switch sync test throw toggle track transform trigger trim try \
     unlock unregister update upload use validate verify wait wrap write yield",
);

/// Nouns for the parts of any program.
static PARTS: Words = Words::new(
    "value values variable variables function method class object instance result results data list array item items \
     element elements loop module modules library libraries constructor helper field property statement exists",
);

/// Names for a kind of code, which a reader tells at a glance.
static LABELS: Words = Words::new("constructor constructors destructor imports exports getter getters setter setters");

/// Words that code spells in its own way.
const SPELLINGS: &[(&str, &str)] = &[
    ("err", "error fail"),
    ("catch", "error exception"),
    ("except", "error exception"),
    ("len", "length size number empty"),
    ("nil", "null"),
    ("none", "null"),
    ("mkdir", "directory"),
    ("makedirs", "directory"),
    ("ctx", "context"),
    ("cfg", "configuration"),
    ("msg", "message"),
    ("db", "database"),
    ("cmd", "command"),
    ("tmp", "temporary"),
];

/// What an operator or a keyword says, as a comment would put it.
const OPERATORS: &[(&str, &str)] = &[
    ("++", "increment increase add"),
    ("+=", "increment increase add"),
    (" + ", "add"),
    (" = []", "create"),
    (" = {}", "create"),
    ("--", "decrement decrease"),
    ("-=", "decrement decrease subtract"),
    (" = ", "set assign initialize initialise declare define"),
    (" := ", "set assign initialize initialise declare define"),
    ("new ", "create instantiate"),
    ("for ", "loop iterate"),
    (".forEach", "loop iterate"),
    (".each", "loop iterate"),
    ("if ", "check"),
    ("(", "call"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Echo {
    /// It adds nothing to the code.
    Exact,
    /// A bare order, such as "Load user settings", that shares words with the code. People write one here and
    /// there, and models write one above every few lines, so only several of them are evidence.
    Loose,
}

pub fn echo(comment: &Comment) -> Option<Echo> {
    let ([line], [first_line, ..]) = (&comment.lines[..], &comment.code[..]) else { return None };
    // "Check if it is not already there" has words that hint at a reason, but only as part of the condition.
    let main_clause = line.split(" if ").next().unwrap_or(line);
    if matches!(comment.place, Placement::Doc | Placement::Api | Placement::EmptyBlock)
        || line.len() > LONGEST_LINE
        || line.split_whitespace().count() > LONGEST
        || !line.chars().all(|c| c.is_alphanumeric() || " _-.,'/`".contains(c))
        || keep::hints_at_reason(&Prose::of(&[main_clause]))
    {
        return None;
    }
    let all_words = parts(line);
    let words = all_words.iter().map(String::as_str).filter(|word| !FILLER.has(word));
    // "Helper function to parse the date" says the same as "Parse the date".
    let words: Vec<_> = words.skip_while(|word| matches!(*word, "helper" | "function" | "method")).collect();
    let (verb, objects) = words.split_first()?;
    // Above a declaration, "Returns the name" is how documentation reads.
    let bare = verb.strip_suffix('s').filter(|bare| comment.place == Placement::Statement && ACTIONS.has(bare));
    let verb = &bare.unwrap_or(verb);
    let is_heading = line.starts_with(char::is_uppercase) && !line.ends_with('.');
    if objects.is_empty() || !ACTIONS.has(verb) {
        return (is_heading && !comment.is_trailing && words.iter().all(|word| LABELS.has(word)))
            .then_some(Echo::Exact);
    }

    let nearest = vocabulary(&[first_line]);
    let is_near = |word: &&str| is_among(word, &nearest);
    let is_spelled = is_near(verb)
        || OPERATORS
            .iter()
            .any(|(sign, verbs)| verbs.split(' ').any(|known| known == *verb) && first_line.contains(sign));
    let is_covered = objects.iter().all(|word| is_near(word) || PARTS.has(word));
    let is_exact = if is_heading && !comment.is_trailing {
        (is_spelled && comment.extent < LONG_PASSAGE) || (objects.iter().any(is_near) && comment.extent <= FEW_LINES)
    } else {
        is_spelled && comment.extent <= FEW_LINES
    };
    if is_covered && is_exact {
        return Some(Echo::Exact);
    }

    let code = vocabulary(&comment.code);
    let shared = words.iter().filter(|word| is_among(word, &code)).count();
    let novel = objects.iter().filter(|word| !is_among(word, &code) && !PARTS.has(word)).count();
    let is_terse = !all_words.iter().any(|word| matches!(word.as_str(), "a" | "an" | "the"));
    let is_loose = if is_terse { shared >= 2 || words.iter().any(is_near) } else { shared >= 2 + novel && novel <= 1 };
    (is_heading && is_loose).then_some(Echo::Loose)
}

pub fn is_action(word: &str) -> bool {
    ACTIONS.has(word)
}

pub fn mentions(code: &[&str], word: &str) -> bool {
    is_among(word, &vocabulary(code))
}

fn is_among(word: &str, vocabulary: &[String]) -> bool {
    vocabulary.iter().any(|known| is_same_word(word, known))
}

fn vocabulary(code: &[&str]) -> Vec<String> {
    let mut words = Vec::new();
    for line in code {
        let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let comment = [" //", " # ", " /*"].iter().filter_map(|marker| line.find(marker)).min();
        words.extend(parts(&line[..comment.unwrap_or(line.len())]));
    }
    let implied = SPELLINGS.iter().filter(|(short, _)| words.iter().any(|word| word == short));
    let implied: Vec<_> = implied.flat_map(|(_, long)| long.split(' ').map(str::to_owned)).collect();
    words.extend(implied);
    words
}

/// The words of a text in lower case, with `snake_case` and `camelCase` names taken apart.
fn parts(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for name in text.split(|c: char| !c.is_alphanumeric()).filter(|name| !name.is_empty()) {
        let letters: Vec<_> = name.char_indices().collect();
        let mut start = 0;
        for (index, pair) in letters.windows(2).enumerate() {
            let opens_word = letters.get(index + 2).is_some_and(|(_, c)| c.is_lowercase() && *c != 's');
            if pair[1].1.is_uppercase() && (!pair[0].1.is_uppercase() || opens_word) {
                parts.push(name[start..pair[1].0].to_lowercase());
                start = pair[1].0;
            }
        }
        parts.push(name[start..].to_lowercase());
    }
    parts
}

/// Allows for endings, and for code that clips a word, as `config` does.
fn is_same_word(word: &str, in_code: &str) -> bool {
    let word = name_stem(word);
    let in_code = name_stem(in_code);
    word == in_code
        || (in_code.len() >= 3 && word.starts_with(in_code))
        || (word.len() >= 4 && in_code.starts_with(word))
}
