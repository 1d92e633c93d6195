//! Whether a criterion states an assertion outright, so that nobody need judge whether the brief asks for it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""[^"]*"|\B'[^']*'\B|-?\b[0-9][0-9_]*(?:\.[0-9]+)?\b|(?i-u)\b(?:true|false|none|null|nil)\b"#)
});
/// Each can turn a statement into its opposite, or into a bound.
static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)not|n't|never|no longer|_ne\b|!=|[<>]|\b(?:than|least|most|was|today|unless|if|or)\b|greater|less")
});

/// The criterion that has the assertion's very call and expected value, and no other value.
pub fn criterion_for<'c>(assertion: &str, criteria: &'c [String]) -> Option<&'c String> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+\([^()]*\)"));
    let call = CALL.find_iter(assertion).map(|call| call.as_str()).find(|call| LITERAL.is_match(call))?;
    let expected = values_beside(call, assertion).filter(|values| !values.is_empty())?;
    criteria.iter().find(|criterion| values_beside(call, criterion).as_ref() == Some(&expected))
}

/// `None` unless `text` is a plain statement about `call`.
fn values_beside(call: &str, text: &str) -> Option<Vec<String>> {
    let (before, after) = text.split_once(call).filter(|_| crate::text::holds_whole(text, call))?;
    let rest = format!("{before} {after}");
    let values = LITERAL.find_iter(&rest).map(|value| value.as_str().replace('\'', "\"")).collect();
    (!QUALIFIER.is_match(&LITERAL.replace_all(&rest, ""))).then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_spelled_out(assertion: &str, criterion: &str) -> bool {
        criterion_for(assertion, &[criterion.to_owned()]).is_some()
    }

    #[test]
    fn a_criterion_with_the_call_and_its_value_states_the_assertion() {
        for (assertion, criterion) in [
            ("assert rate(100) == 121", "`rate(100)` gives 121."),
            ("assertEquals(\"IV\", Numbers.roman(4));", "roman(4) is 'IV'"),
            ("expect(slug(\"a b\")).toBe(\"a-b\");", "slug(\"a b\") returns \"a-b\""),
        ] {
            assert!(is_spelled_out(assertion, criterion), "{assertion}");
        }
    }

    #[test]
    fn anything_less_takes_an_arbiter() {
        for (assertion, criterion) in [
            ("assert rate(100) == 120", "rate(100) is 121"),
            ("assert rate(100) == 120", "rate(100) is 121, and no longer 120"),
            ("assert rate(100) == 120", "rate(100) is not 120"),
            ("assert rate(100) == 120", "rate(100) is more than 120"),
            ("assert rate(100) == 121", "flat_rate(100) is 121"),
            ("assert rate(200) == 121", "rate(100) is 121"),
            ("assert rate(100) >= 121", "rate(100) is 121"),
            ("assert rate(100) == 121 - 1", "rate(100) is 121"),
            ("assert rate(100) == EXPECTED", "rate(100) is right"),
        ] {
            assert!(!is_spelled_out(assertion, criterion), "{assertion}, {criterion}");
        }
    }
}
