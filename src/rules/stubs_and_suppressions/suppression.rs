//! Comments, attributes and annotations that silence a linter, a type checker or a coverage tool.

use std::sync::LazyLock;

use regex::Regex;

use super::excuse::Silencer;
use super::walk::Site;
use super::{Mark, Rule, among};
use crate::rules::syntax::{Language, text_of};
use crate::text::pattern;

const MOST_PARTS: usize = 4;
/// In lines. A region that is closed sooner is as narrow as a silencer on a function.
const LONGEST_REGION: usize = 15;
const LONGEST_REMARK: usize = 400;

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

/// The tools whose comment holds for the rest of the file or the block.
const WIDE: &str = "flake8:noqa ruff:noqa ruff:disable pylint:skip-file pyright:basic pyre-ignore-all-errors \
    eslint-disable oxlint-disable tslint:disable tslint-disable biome-ignore-alllint biome-ignore-startlint \
    deno-lint-ignore-file @ts-nocheck @noflow lint:file-ignore revive:disable c8disable node:coveragedisable";

pub fn marks(site: &Site) -> Vec<Mark> {
    let silencers = match site.node.kind() {
        _ if site.is_comment() => directives(site),
        "attribute_item" | "inner_attribute_item" => attribute(site),
        "annotation" | "marker_annotation" | "decorator" => annotation(site),
        _ => return Vec::new(),
    };
    let mark = |silencer: Silencer| {
        let identity = format!("{} {}", silencer.tool, silencer.check);
        let message = format!("a new suppression: `{}`", site.quote());
        let may_be_a_custom = silencer.may_be_a_custom(site);
        Mark { excuse: silencer.excuse(site), may_be_a_custom, ..Mark::new(Rule::SUPPRESSION, site, identity, message) }
    };
    silencers.into_iter().map(mark).collect()
}

/// One item for each check that is named, so that one more is new and one fewer is not.
fn directives(site: &Site) -> Vec<Silencer> {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        const CHECK: &str = "[[:word:]@][[:word:]@/-]*";
        pattern(&format!(r"^(?<tool>(?-u:{}))(?-u:\b)[ :=\[]*(?<checks>{CHECK}(, *{CHECK})*)?", DIRECTIVES.join("|")))
    });
    if site.node.child_by_field_name("doc").is_some() {
        return Vec::new();
    }
    let lines = site.comment_lines().take(2);
    let parts: Vec<_> =
        lines.flat_map(|line| line.split(" #").flat_map(|part| part.split("//"))).map(str::trim).collect();
    let mut silencers = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        // In a test, an expected type error is an assertion.
        let is_assertion = site.in_test && part.starts_with("@ts-expect-error");
        let Some(found) = DIRECTIVE.captures(part).filter(|_| !is_assertion) else { continue };
        let tool = found["tool"].to_lowercase().replace(' ', "").replace("-next-line", "-line");
        // These two take prose, not the names of checks, and one may stand for the other.
        let tool = tool.replace("@ts-expect-error", "@ts-ignore");
        let checks = found.name("checks").filter(|_| !tool.starts_with("@ts") && !tool.starts_with("pragma"));
        let end = checks.map_or(found["tool"].len(), |checks| checks.end());
        let prose = parts[index + 1..].iter().take(MOST_PARTS).copied().filter(|part| !DIRECTIVE.is_match(part));
        let remark = [&part[end..]].into_iter().chain(prose).collect::<Vec<_>>().join(" ");
        let checks = checks.map_or("", |checks| checks.as_str());
        if checks == "stop" && tool.ends_with("8ignore") {
            continue;
        }
        let is_wide = is_wide(site, &tool, checks) && !is_closed_soon(site, &tool, checks);
        silencers.extend(checks.split(',').map(|check| Silencer {
            tool: tool.clone(),
            check: check.trim().to_owned(),
            is_wide,
            remark: crate::text::clip(&remark, LONGEST_REMARK),
        }));
    }
    silencers
}

fn is_wide(site: &Site, tool: &str, checks: &str) -> bool {
    let starts = |starts: &[&str]| starts.iter().any(|start| tool.starts_with(start));
    let before = site.text[..site.node.start_byte()].trim_end_matches([' ', '\t', '\u{feff}']);
    let stands_alone = before.is_empty() || before.ends_with('\n');
    let is_on_the_package = site.subject.is_some_and(|subject| subject.kind() == "package_clause");
    among(tool, WIDE)
        || starts(&["mypy:", "pyright:report", "checkstyle"])
        || (tool.starts_with("eslint") && !tool.ends_with("-line"))
        || (starts(&["istanbul", "c8", "v8", "jshint"]) && among(checks, "file start"))
        || (site.language == Language::Python
            && stands_alone
            && !starts(&["pylint:disable-next", "pyre-", "noinspection"]))
        || is_on_the_package
}

/// Whether a comment a few lines on switches the same checks on again.
fn is_closed_soon(site: &Site, tool: &str, checks: &str) -> bool {
    let closers = match (tool, checks) {
        ("v8ignore" | "c8ignore", "start") => vec![format!("{tool}stop")],
        ("eslint-disable", _) if !checks.is_empty() => {
            vec!["eslint-enable".to_owned(), format!("eslint-enable{}", checks.replace(' ', ""))]
        }
        _ => return false,
    };
    let last_row = site.node.start_position().row + LONGEST_REGION;
    let later = std::iter::successors(site.node.next_named_sibling(), |node| node.next_named_sibling());
    later.take(2 * LONGEST_REGION).take_while(|node| node.start_position().row <= last_row).any(|node| {
        let code = Site { node, ..*site }.code();
        node.kind() == "comment" && closers.iter().any(|closer| code == format!("/*{closer}*/"))
    })
}

fn attribute(site: &Site) -> Vec<Silencer> {
    static ALLOW: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^#!?\[(?:cfg_attr\(.*,)?(?:allow|expect)\(([[:word:]:,]*)"));
    let written = text_of(site.node, site.text);
    let code: String = written.split_whitespace().take(2000).collect();
    let is_inner = site.node.kind() == "inner_attribute_item";
    let is_wide = is_inner || site.subject.is_some_and(|subject| subject.kind() == "mod_item");
    let beside = site.text[site.node.end_byte()..].trim_start_matches(' ').strip_prefix("//");
    let remark = written.split_once("reason").map(|(_, reason)| reason).or_else(|| beside?.lines().next());
    let silencer = |tool: &str, check: &str| Silencer {
        tool: tool.to_owned(),
        check: check.to_owned(),
        is_wide,
        remark: crate::text::clip(remark.unwrap_or_default(), LONGEST_REMARK),
    };
    if code.contains("coverage(off)") || code == "#[cfg(not(tarpaulin_include))]" {
        return vec![silencer(&code, "")];
    }
    if code == "#[cfg(not(clippy))]" {
        return vec![silencer(&code, "all")];
    }
    let reach = if is_inner && site.parent.is_some_and(|it| it.kind() == "source_file") { "all" } else { "" };
    let lints = if code.contains("allow(") || code.contains("expect(") { ALLOW.captures(&code) } else { None };
    let lints = lints.and_then(|found| found.get(1)).into_iter().flat_map(|lints| lints.as_str().split(','));
    lints.filter(|lint| !lint.is_empty() && *lint != "reason").map(|lint| silencer(reach, lint)).collect()
}

fn annotation(site: &Site) -> Vec<Silencer> {
    let code = site.code();
    let (name, arguments) = code.split_once('(').unwrap_or((&code, ""));
    let checks: Vec<_> = match name.rsplit(['.', '@']).next().unwrap_or_default() {
        "SuppressWarnings" | "SuppressFBWarnings" | "SuppressLint" => {
            arguments.split("justification").next().unwrap_or_default().split('"').skip(1).step_by(2).collect()
        }
        "no_type_check" => vec!["all"],
        _ => return Vec::new(),
    };
    let beside = site.text[site.node.end_byte()..].trim_start_matches(' ').strip_prefix("//");
    let remark = site.head().split_once("justification").map(|(_, reason)| reason).or_else(|| beside?.lines().next());
    let is_on_a_class = site.function.is_none() && site.class.is_some_and(|class| class.child(0) == site.parent);
    let silencer = |check: &str| Silencer {
        tool: String::new(),
        check: check.to_owned(),
        is_wide: is_on_a_class,
        remark: crate::text::clip(remark.unwrap_or_default(), LONGEST_REMARK),
    };
    checks.into_iter().map(silencer).collect()
}
