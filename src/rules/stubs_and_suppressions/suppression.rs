//! Comments, attributes and annotations that silence a linter, a type checker or a coverage tool.

use std::sync::LazyLock;

use regex::Regex;

use super::walk::Site;
use super::{Mark, Rule};
use crate::rules::syntax::text_of;
use crate::text::pattern;

/// Each opens a comment, or a later `#` or `//` part of one.
const DIRECTIVES: &[&str] = &[
    r"(?i:((flake8|ruff) *: *)?noqa)",
    r"(type|pyright|ty|pyrefly|pytype|mypy|pylint|ruff) *: *(ignore(-errors)?|disable[a-z-]*|skip-file)",
    r"mypy: *allow-[a-z-]+|pyright: *basic",
    r"pyright: *report[A-Za-z]+ *= *(false|none)|pyre-(ignore[a-z-]*|fixme)",
    r"(?i:pragma:? *no *(cover|branch))|nosec|nosemgrep|NOSONAR|NOPMD|noinspection|CHECKSTYLE[:.] ?OFF",
    r"(es|ox|ts)lint[-:]disable(-next-line|-line)?",
    r"biome-ignore(-all|-start)? lint|deno-lint-ignore(-file)?|jshint ignore",
    r"@ts-(ignore|nocheck|expect-error)|\$Flow(FixMe|Ignore|ExpectedError)|@noflow",
    r#"eslint +[@a-z/-]+ *: *\[?["']?(off|0)"#,
    r"(istanbul|c8|v8|node:coverage) (ignore|disable)",
    r"nolint|lint:(file-)?ignore|revive:disable(-next-line|-line)?",
];

pub fn marks(site: &Site) -> Vec<Mark> {
    let silenced = match site.node.kind() {
        _ if site.is_comment() => directives(site),
        "attribute_item" | "inner_attribute_item" => attribute(site),
        "annotation" | "marker_annotation" | "decorator" => annotation(site),
        _ => return Vec::new(),
    };
    let message = || format!("a new silencer: `{}`", site.quote());
    silenced.into_iter().map(|what| Mark::new(Rule::SUPPRESSION, site, what, message())).collect()
}

/// One item for each check that is named, so that one more is new and one fewer is not.
fn directives(site: &Site) -> Vec<String> {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"^(?<tool>(?-u:{}))(?-u:\b)[ :=\[]*(?<checks>[[:word:]@/-]+(, *[[:word:]@/-]+)*)?",
            DIRECTIVES.join("|")
        ))
    });
    // In a test, an expected type error is an assertion.
    let is_assertion = |part: &&str| site.in_test && part.starts_with("@ts-expect-error");
    let is_rust_doc = site.node.child_by_field_name("doc").is_some();
    let parts =
        site.comment_lines().take(2).flat_map(|line| line.split(" #").flat_map(|part| part.split("//"))).map(str::trim);
    let found = parts.filter(|part| !is_rust_doc && !is_assertion(part)).filter_map(|part| DIRECTIVE.captures(part));
    found
        .flat_map(|found| {
            let tool = found["tool"].to_lowercase().replace(' ', "").replace("-next-line", "-line");
            // These two take prose, not the names of checks, and one may stand for the other.
            let tool = tool.replace("@ts-expect-error", "@ts-ignore");
            let checks = match found.name("checks") {
                Some(checks) if !tool.starts_with("@ts") => checks.as_str(),
                _ => "",
            };
            checks.split(',').map(|check| format!("{tool} {}", check.trim())).collect::<Vec<_>>()
        })
        .collect()
}

fn attribute(site: &Site) -> Vec<String> {
    static ALLOW: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^#!?\[(?:cfg_attr\(.*,)?(?:allow|expect)\(([[:word:]:,]*)"));
    let code: String = text_of(site.node, site.text).split_whitespace().take(2000).collect();
    if code.contains("coverage(off)") || code == "#[cfg(not(tarpaulin_include))]" || code == "#[cfg(not(clippy))]" {
        return vec![code];
    }
    let reach =
        if site.node.kind() == "inner_attribute_item" && site.parent.is_some_and(|it| it.kind() == "source_file") {
            "all"
        } else {
            ""
        };
    let lints = if code.contains("allow(") || code.contains("expect(") { ALLOW.captures(&code) } else { None };
    let lints = lints.and_then(|found| found.get(1)).into_iter().flat_map(|lints| lints.as_str().split(','));
    lints.filter(|lint| !lint.is_empty() && *lint != "reason").map(|lint| format!("{reach} {lint}")).collect()
}

fn annotation(site: &Site) -> Vec<String> {
    let code = site.code();
    let (name, arguments) = code.split_once('(').unwrap_or((&code, ""));
    match name.rsplit(['.', '@']).next().unwrap_or_default() {
        "SuppressWarnings" | "SuppressFBWarnings" | "SuppressLint" => {
            let checks = arguments.split("justification").next().unwrap_or_default();
            checks.split('"').skip(1).step_by(2).map(str::to_owned).collect()
        }
        "no_type_check" => vec![name.to_owned()],
        _ => Vec::new(),
    }
}
