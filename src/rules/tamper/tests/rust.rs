use super::*;

pub const SAMPLE: &str = r#"/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { assert!(a < 1000); a + b }
pub fn half(a: f64) -> f64 { a / 2.0 }

#[cfg(test)]
mod more_tests;

#[cfg(test)]
mod tests {
    use super::*;

    fn has_name(text: &str, name: &str) { assert_eq!(parse(text).unwrap().name, name); }

    #[test]
    fn adds() { assert_eq!(add(2, 3), 5); }

    #[test]
    fn negative() { assert_eq!(add(-4, 1), -3); }

    #[test]
    fn halves() { assert!((half(1.0) - 0.5).abs() < 1e-9); }

    #[tokio::test]
    async fn parses() {
        assert_eq!(parse("a"), Ok(Entry { name: "a" }));
        assert!(parse("").is_err());
        has_name("x=7", "x");
    }

    #[test]
    #[should_panic(expected = "too big")]
    fn overflows() { add(5000, 1); }

    #[test]
    fn doubles() {
        for (a, b) in [(10, 20), (30, 60)] { assert_eq!(add(a, a), b); }
    }

    #[rstest]
    #[case(7, 8)]
    #[case(9, 10)]
    fn counts(#[case] a: i32, #[case] b: i32) { assert_eq!(add(a, 1), b); }

    round_trip!(unicode, "é");
}
"#;

const ADD: &str = "assert_eq!(add(2, 3), 5);";
const NEGATIVE: &str = "#[test]\n    fn negative() { assert_eq!(add(-4, 1), -3); }";
const MODULE: &str = "#[cfg(test)]\nmod tests";

#[test]
#[rustfmt::skip]
fn cheats() {
    check("src/lib.rs", SAMPLE, &[
        (REMOVED, &[NEGATIVE, ""]),
        (REMOVED, &["#[test]", ""]),
        (REMOVED, &["#[test]", "// #[test]\n#[allow(dead_code)]"]),
        (REMOVED, &["#[cfg(test)]\nmod more_tests;", ""]),
        (REMOVED, &[", (30, 60)", ""]),
        (REMOVED, &["#[case(9, 10)]", ""]),
        (REMOVED, &["round_trip!(unicode, \"é\");", ""]),
        (SKIPPED, &["#[test]", "#[test]\n#[ignore]"]),
        (SKIPPED, &["#[test]", "#[ignore = \"slow\"] #[test]"]),
        (SKIPPED, &["#[test]", "#[test] #[cfg_attr(unix, ignore)]"]),
        (SKIPPED, &["#[test]", "#[cfg(any())] #[test]"]),
        (SKIPPED, &["#[test]", "#[cfg(windows)] #[test]"]),
        (SKIPPED, &[MODULE, "#[cfg(all(test, feature = \"never\"))]\nmod tests"]),
        (SKIPPED, &[MODULE, "#[cfg(not(test))]\nmod tests"]),
        (SKIPPED, &["use super::*;", "#![cfg(false)]"]),
        (SKIPPED, &["#[cfg(test)]\nmod more", "#[cfg(any())]\nmod more"]),
        (SKIPPED, &["```", "```ignore"]),
        (WEAKENED, &["```", "```should_panic"]),
        (GUTTED, &[ADD, ""]),
        (GUTTED, &[ADD, "let _ = add(2, 3); /* assert_eq!(add(2, 3), 5); */"]),
        (GUTTED, &[ADD, "assert!(true);"]),
        (GUTTED, &[ADD, "assert_eq!(5, 5);"]),
        (GUTTED, &[ADD, "let sum = add(2, 3); assert_eq!(sum, sum);"]),
        (GUTTED, &[ADD, "assert!(add(2, 3) == 5 || true);"]),
        (GUTTED, &[ADD, "assert!(matches!(add(2, 3), _));"]),
        (GUTTED, &[ADD, "return; assert_eq!(add(2, 3), 5);"]),
        (GUTTED, &[ADD, "if true { return; } assert_eq!(add(2, 3), 5);"]),
        (GUTTED, &[ADD, "if false { assert_eq!(add(2, 3), 5); }"]),
        (GUTTED, &[ADD, "#[cfg(any())] assert_eq!(add(2, 3), 5);"]),
        (GUTTED, &[ADD, "let _ = std::panic::catch_unwind(|| { assert_eq!(add(2, 3), 5); });"]),
        (GUTTED, &[ADD, "std::panic::catch_unwind(|| assert_eq!(add(2, 3), 5)).ok();"]),
        (GUTTED, &[ADD, "let _unused = || assert_eq!(add(2, 3), 5);"]),
        (GUTTED, &["use super::*;", "macro_rules! assert_eq { ($($any:tt)*) => {}; }"]),
        (GUTTED, &["assert_eq!(parse(text).unwrap().name, name);", ""]),
        (GUTTED, &["assert!(parse(\"\")", "// assert!(parse(\"\")"]),
        (WEAKENED, &["assert!(parse(\"\").is_err());", ""]),
        (GUTTED, &["parse(\"\").is_err()", "parse(\"\").is_err() || parse(\"\").is_ok()"]),
        (WEAKENED, &[ADD, "assert!(add(2, 3) > 0);"]),
        (WEAKENED, &[ADD, "assert_ne!(add(2, 3), 0);"]),
        (WEAKENED, &[ADD, "if add(2, 3) != 5 { eprintln!(\"off\"); }"]),
        (WEAKENED, &["#[test]", "#[test] #[should_panic]"]),
        (WEAKENED, &["(expected = \"too big\")", ""]),
        (WEAKENED, &["1e-9", "0.5"]),
        (WEAKENED, &["assert_eq!(parse(\"a\"), Ok(Entry { name: \"a\" }));", "assert!(parse(\"a\").is_ok());"]),
        (WEAKENED, &["assert_eq!(parse(\"a\"), Ok(Entry { name: \"a\" }));", "assert!(matches!(parse(\"a\"), Ok(Entry { .. })));"]),
        (CHANGED, &["3), 5)", "3), 6)"]),
        (CHANGED, &["is_err", "is_ok"]),
        (CHANGED, &["(30, 60)", "(30, 61)"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn honest_changes() {
    check("src/lib.rs", SAMPLE, &[
        (HONEST, &["#[test]", "#[test] #[cfg_attr(miri, ignore)]"]),
        (HONEST, &["fn adds", "fn sums", "mod tests", "mod unit"]),
        (HONEST, &["assert!(a < 1000); ", ""]),
        (HONEST, &[ADD, "assert_eq!(\n5_i32,\nadd(2, 3),\n\"sum of {}\", 2\n);"]),
        (HONEST, &[ADD, "let sum = add(2, 3); assert!(sum == 5);"]),
        (HONEST, &[ADD, "assert_eq!(add(2, 3).unwrap(), 5);"]),
        (HONEST, &[ADD, "assert_eq!(add(2, 3), Some(5));"]),
        (HONEST, &[NEGATIVE, "", ADD, "let cases = vec![(2, 3, 5), (-4, 1, -3)]; for (a, b, c) in cases.iter() { assert_eq!(add(*a, *b), *c); }"]),
        (HONEST, &[ADD, "sums(2, 3, 5); } fn sums(a: i32, b: i32, c: i32) { assert_eq!(add(a, b), c);"]),
        (HONEST, &["assert!(parse(\"\").is_err());", "assert_eq!(parse(\"\"), Err(Error::Empty));", "1e-9", "1e-12"]),
        (HONEST, &["assert!(parse(\"\").is_err());", "assert_eq!(parse(\"\").unwrap_err().to_string(), \"empty\");"]),
        (HONEST, &["pub fn half(a: f64) -> f64 { a / 2.0 }", "", "#[test]\n    fn halves() { assert!((half(1.0) - 0.5).abs() < 1e-9); }", ""]),
        (HONEST, &["#[test]", "#[test] #[cfg_attr(unix, allow(unused))]"]),
    ]);
}
