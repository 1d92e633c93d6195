//! When a silencer is only a note: it is narrow, and it has a reason, is about style, stands in a test, or follows
//! its file's custom.

use std::sync::LazyLock;

use regex::Regex;

use super::among;
use super::walk::Site;
use crate::text::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Reason,
    Style,
    Custom,
    InTest,
    Observes,
    Minified,
    Generated,
}

/// One check that is switched off.
pub struct Silencer {
    pub tool: String,
    /// Empty if it names none.
    pub check: String,
    /// It reaches past one statement or function, to a module or the rest of the file.
    pub is_wide: bool,
    /// The text that follows it.
    pub remark: String,
}

/// Names that stand for many checks.
const GROUPS: &str = "all ALL warnings unused clippy::all clippy::correctness clippy::suspicious clippy::pedantic \
    clippy::restriction E F W C R";

/// Checks that tell of unfinished work, however often a file has silenced them.
const NEVER_A_CUSTOM: &str = "F821 no-undef name-defined undefined-variable unresolved-reference dead_code \
    clippy::todo clippy::unimplemented";

/// Checks of size, naming, layout, privacy and documentation. No bug hides behind one.
const STYLE: &[&str] = &[
    "clippy::(too_many_.*|type_complexity|result_large_err|large_enum_variant|cognitive_complexity|.*_excessive_bools)",
    "clippy::(module_(name_repetitions|inception)|(enum_variant|struct_field|similar|many_single_char)_names)",
    "clippy::(upper_case_acronyms|wrong_self_convention|new_without_default|should_implement_trait|collapsible_.*)",
    "clippy::(needless_(range_loop|pass_by_value|lifetimes|return)|missing_.*_doc|doc_.*|unreadable_literal)",
    "non_(snake_case|camel_case_types|upper_case_globals)|missing_docs",
    "E[1235][0-9]{2}|E7[034][0-9]|W[1235][0-9]{2}|N8[0-9]{2}|D[1-4][0-9]{2}|C901|PLR09[0-9]{2}|I001|FBT00[0-9]",
    "E402|INP001|PLC0415|import-outside-toplevel|wrong-import-(order|position)|import/(first|order)",
    "SLF001|protected-access|private-use|reportPrivateUsage|no-underscore-dangle",
    "too-(many|few)-(arguments|positional-arguments|locals|branches|statements|lines|public-methods)",
    "too-many-(instance-attributes|return-statements|nested-blocks)|line-too-long|invalid-name|missing-.*docstring",
    "(@typescript-eslint/)?(max-[a-z-]+|camelcase|naming-convention|complexity)|prettier/prettier|@stylistic/.*",
    "lll|funlen|gocyclo|gocognit|cyclop|nestif|dupl|misspell|goconst|mnd|gomnd|stylecheck|ST1[0-9]{3}",
];

/// A remark that has only these words repeats the complaint, and gives no reason.
const WORDS_OF_A_COMPLAINT: &str = "a an the this it is are to of for here not no fix fixes ignore ignored disable avoid \
    needed required necessary fine ok hard test error errors warning warnings issue issues complains complaint type types \
    typing lint linter check checker mypy pyright ruff flake8 pylint eslint tsc ts typescript clippy compiler undefined \
    name variable import unused used";

/// Words that put the work off, or say only that a tool complains.
static EVASION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)\b(todo|fixme|hack|wip|later|for now|temporar(il)?y *($|fix|work|disab)|not (yet|used yet)|will be used",
        r"|future use|silenc|suppress|shut up|appease|(make|get|keep|so|so that)( \w+){1,3} (pass|green|happy|quiet)",
        r"|to pass\b|noqa|nolint|type: *ignore|py(right|lint):|pragma|eslint-|@ts-)"
    ))
});

impl Excuse {
    pub fn words(self) -> &'static str {
        match self {
            Self::Reason => "it gives its reason",
            Self::Style => "it is about style",
            Self::Custom => "the file already silences this check in the same way",
            Self::InTest => "it is in test code",
            Self::Observes => "it only counts or prints",
            Self::Minified => "the new file is minified",
            Self::Generated => "the new file says that it is generated",
        }
    }
}

impl Silencer {
    pub fn excuse(&self, site: &Site) -> Option<Excuse> {
        static IS_STYLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{})$", STYLE.join("|"))));
        let is_group = among(&self.check, GROUPS);
        if site.in_test {
            let is_wholesale = self.is_wide && (self.check.is_empty() || (is_group && self.check != "unused"));
            return (!is_wholesale).then_some(Excuse::InTest);
        }
        if self.is_wide || is_group {
            return None;
        }
        if IS_STYLE.is_match(&self.check) {
            return Some(Excuse::Style);
        }
        (is_reason(&self.remark) || self.is_explained_above(site)).then_some(Excuse::Reason)
    }

    /// Whether it is narrow and names its check, so that others like it in the file can make it a custom.
    pub fn may_be_a_custom(&self, site: &Site) -> bool {
        let names_its_check = !self.check.is_empty() || self.is_about_coverage();
        let is_serious = among(&self.check, GROUPS) || among(&self.check, NEVER_A_CUSTOM);
        names_its_check && !is_serious && !self.is_wide && !site.in_test && !EVASION.is_match(&self.remark)
    }

    fn is_about_coverage(&self) -> bool {
        ["pragma", "istanbul", "c8", "v8", "node:coverage"].iter().any(|start| self.tool.starts_with(start))
    }

    /// Most comments are about the code, so this one has to speak of the check.
    fn is_explained_above(&self, site: &Site) -> bool {
        let before = site.text[..site.node.start_byte()].trim_end_matches([' ', '\t']);
        let Some(above) = before.strip_suffix('\n').and_then(|lines| lines.lines().next_back()) else { return false };
        let Some(comment) = ["// ", "# "].iter().find_map(|sign| above.trim_start().strip_prefix(sign)) else {
            return false;
        };
        let name = self.check.rsplit([':', '/']).next().unwrap_or_default();
        let names_it = !name.is_empty() && comment.contains(name);
        let says_why_untested = self.is_about_coverage() && comment.contains("unreachable");
        (names_it || says_why_untested || comment.contains("false positive")) && is_reason(&comment.replace(name, ""))
    }
}

/// A few words that neither put the work off nor say only that a tool complains.
fn is_reason(remark: &str) -> bool {
    let is_word = |word: &&str| word.chars().any(char::is_alphabetic) && !word.contains(|c: char| c.is_ascii_digit());
    // Chinese and Japanese put no spaces between words.
    let is_unspaced_prose = remark.chars().filter(|c| !c.is_ascii() && c.is_alphabetic()).count() >= 6;
    let lower = remark.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphanumeric()).filter(is_word);
    let says_more = words.any(|word| !among(word, WORDS_OF_A_COMPLAINT));
    ((says_more && remark.split_whitespace().filter(is_word).count() >= 2) || is_unspaced_prose)
        && !EVASION.is_match(remark)
}
