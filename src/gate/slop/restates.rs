//! Comments that say what the code beside them already says.

use super::comment::{Comment, LONG_PASSAGE, Place};
use super::keep;
use super::words::{Prose, Words};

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
    "add append apply assert assign build calculate call cancel capture check clean cleanup clear close collect combine \
     compare compute configure connect construct convert copy count create declare decode decrement define delete destroy \
     determine disable display do draw emit enable encode ensure execute exit export extract fetch fill filter find format \
     generate get grab handle hide import increase increment init initialise initialize insert instantiate invoke iterate \
     launch load lock log look loop make mark merge mock normalize open output parse perform populate prepare print process \
     push raise read record register reload remove render replace reset resolve restore retrieve return run save send set \
     setup show sleep sort split start stop store test throw track try unlock unregister update use validate verify wait write",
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

/// People seldom head a few lines with a bare order, as in "Create the client"; models do it all the time. So a
/// comment of that form may add a word or two to the code and still be flagged. Any other must add nothing.
pub fn restates(comment: &Comment, prose: &Prose) -> bool {
    let ([line], [first_line, ..]) = (&comment.lines[..], &comment.code[..]) else { return false };
    // "Check if it is not already there" has words that hint at a reason, but only as part of the condition.
    let main_clause = line.split(" if ").next().unwrap_or(line);
    if matches!(comment.place, Place::Api | Place::EmptyBlock)
        || prose.length > LONGEST
        || !line.chars().all(|c| c.is_alphanumeric() || " _-.,'/`".contains(c))
        || keep::hints_at_reason(&Prose::of(&[main_clause]))
    {
        return false;
    }
    let words: Vec<_> = parts(line).into_iter().filter(|word| !FILLER.has(word)).collect();
    let [verb, objects @ ..] = &words[..] else { return false };
    let is_heading = line.starts_with(char::is_uppercase) && !line.ends_with('.');
    let is_order = ACTIONS.has(verb) && !objects.is_empty();

    let nearest = vocabulary(&[first_line]);
    let is_nearest = |word: &String| is_among(word, &nearest) || PARTS.has(word);
    let is_operator =
        |(sign, verbs): &(&str, &str)| verbs.split(' ').any(|known| known == verb) && first_line.contains(sign);
    let is_literal = objects.iter().all(is_nearest) && (is_among(verb, &nearest) || OPERATORS.iter().any(is_operator));
    if is_order && is_literal && comment.extent <= FEW_LINES {
        return true;
    }
    if !is_heading {
        return false;
    }
    if !is_order {
        let is_label = !comment.is_trailing && words.iter().all(|word| LABELS.has(word));
        return is_label || (is_literal && words.len() >= 3 && !comment.is_trailing);
    }
    let code = vocabulary(&comment.code);
    let novel = objects.iter().filter(|word| !is_among(word, &code) && !PARTS.has(word)).count();
    match words.iter().filter(|word| is_among(word, &code)).count() {
        0 => false,
        1 => {
            novel <= 1
                && comment.extent < LONG_PASSAGE
                && !comment.is_trailing
                && words.iter().any(|word| is_among(word, &nearest))
        }
        _ => novel <= 2,
    }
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
    let (word, in_code) = (stem(word), stem(in_code));
    word == in_code
        || (in_code.len() >= 3 && word.starts_with(in_code))
        || (word.len() >= 4 && in_code.starts_with(word))
}

fn stem(word: &str) -> &str {
    let endings = ["ies", "ing", "ion", "ed", "es", "s", "e", "y"];
    endings.iter().filter_map(|ending| word.strip_suffix(ending)).find(|stem| stem.len() >= 3).unwrap_or(word)
}
