//! The native plan: YAML with the user's request and a list of packages.
//!
//! The doc comments on the keys are for users: the manual's reference and the JSON Schema are made from them.

use std::ops::Range;

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::brief::refuse_credentials;
#[cfg(test)]
use super::reference::shapes;
use super::{Brief, lineup, split_at_commas, yaml};
use crate::model::{Allowance, Id, Scope};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text::{self, markdown};

pub const PLAN_LIMIT: u64 = 16 * files::MIB;
pub(super) const MOST_PACKAGES: usize = 20_000;

#[derive(Debug)]
pub struct PlannedPackage {
    pub id: Option<Id>,
    /// `file:line`, for messages.
    pub place: String,
    pub brief: Brief,
    /// The existing tests that it is meant to change or remove, each with the reason. The brief's Evidence has them too.
    pub test_changes: Vec<String>,
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("required" = ["packages"])))]
#[serde(default, deny_unknown_fields)]
pub(super) struct Plan {
    /// The version of this file's format. A file with a higher version than the program knows is refused.
    ///
    /// Default: `1`.
    #[cfg_attr(test, schemars(range(max = yaml::VERSION)))]
    version: Option<u32>,
    /// What you asked for, in your own words. Every brief quotes it under User's words.
    request: Option<String>,
    /// The packages. Each one becomes a brief.
    #[cfg_attr(test, schemars(with = "Vec<WrittenPackage>", length(min = 1, max = MOST_PACKAGES)))]
    packages: Vec<Spanned<WrittenPackage>>,
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("required" = ["title", "goal", "scope"])))]
#[serde(default, deny_unknown_fields)]
struct WrittenPackage {
    /// The package's number, such as `WP-3`.
    ///
    /// Default: the number after the last package's.
    #[cfg_attr(test, schemars(with = "Option<shapes::PackageId>"))]
    id: Option<Id>,
    /// A short name for the work. It becomes the subject of the commit.
    title: String,
    /// What is true once the work is done, in a sentence or two.
    goal: String,
    /// The [write scope](../topics/plans.md#write-scopes): patterns of the paths that may change, or `read-only`.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    #[serde(deserialize_with = "written_list")]
    scope: Option<Vec<String>>,
    /// The criteria, in prose. The examiner writes its tests from them. A package needs `done_when` or `checks`.
    #[serde(deserialize_with = "yaml::list")]
    done_when: Vec<String>,
    /// Commands that must pass. The policy must list or allow each one. See [checks](../topics/plans.md#checks).
    #[serde(deserialize_with = "yaml::list")]
    checks: Vec<String>,
    /// The packages that must be done before this one starts.
    #[cfg_attr(test, schemars(with = "Vec<shapes::PackageId>"))]
    #[serde(deserialize_with = "yaml::list")]
    depends_on: Vec<Id>,
    /// The [rules](rules.md) that this package may break. An entry is a rule, which is then waived in the whole
    /// package, or has the form `RULE for TEST-OR-PATH`.
    #[cfg_attr(test, schemars(with = "Vec<shapes::Waiver>"))]
    #[serde(deserialize_with = "yaml::list")]
    allow: Vec<Allowance>,
    /// The existing tests that are meant to change, each with the reason. The agent is told of them, but they waive no
    /// rule.
    #[serde(deserialize_with = "yaml::list")]
    test_changes: Vec<String>,
    /// What is already known, such as an error message or the cause of a bug.
    #[serde(deserialize_with = "yaml::list")]
    evidence: Vec<String>,
    /// What the agent must not change or run.
    #[serde(deserialize_with = "yaml::list")]
    boundaries: Vec<String>,
    /// Paths that the agent should read.
    #[serde(deserialize_with = "yaml::list")]
    read: Vec<String>,
    /// The agent for this package.
    ///
    /// Default: `agent` in the config.
    agent: Option<String>,
    /// Two or more agents that [race](../topics/racing.md) in the first round. It cannot be used with `agent`, or in a
    /// read-only package.
    #[serde(deserialize_with = "yaml::list")]
    race: Vec<String>,
    /// Whether this package gets [held-out tests](../topics/examiner.md).
    ///
    /// Default: `examine` in the config.
    examine: Option<bool>,
    /// The message of the seal.
    ///
    /// Default: the title and the goal.
    commit_message: Option<String>,
}

fn written_list<'de, D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Option<Vec<String>>, D::Error> {
    yaml::list(source).map(|items| Some(items).filter(|items| !items.is_empty()))
}

pub fn is_plan(source: &str) -> bool {
    source.lines().any(|line| line.starts_with("packages:"))
}

/// The lines at which a list of packages with titles begins. Other tools' settings have a `packages:` too.
pub fn lists_in(source: &str) -> Vec<usize> {
    let lines: Vec<_> = source.lines().collect();
    let is_entry = |line: &&&str| line.is_empty() || line.starts_with([' ', '\t', '-', '#']);
    let has_titles = |at: usize| {
        let mut list = [&lines[at]].into_iter().chain(lines[at + 1..].iter().take_while(is_entry));
        list.any(|line| line.contains("title:") || line.contains("title\":"))
    };
    (0..lines.len()).filter(|at| lines[*at].starts_with("packages:") && has_titles(*at)).map(|at| at + 1).collect()
}

/// An agent's answer may hold drafts, of which the last counts. In a user's file the others would be lost.
pub fn refuse_second_list(source: &str, name: &str) -> Result<()> {
    match lists_in(source)[..] {
        [first, second, ..] => Err(Error::new(
            Kind::Plan,
            format!("{name}:{second}: a second list of packages begins here"),
            format!("join it to the one at line {first}, or put it in a file of its own"),
        )),
        _ => Ok(()),
    }
}

/// Blanks the prose and the code fence around a plan, so that its lines keep their numbers.
fn unwrapped(source: &str) -> String {
    let lines: Vec<_> = source.lines().collect();
    let Some(plan) = lines_of_the_plan(&lines) else { return source.to_owned() };
    "\n".repeat(plan.start) + &lines[plan].join("\n") + "\n"
}

/// The paragraphs that an agent wrote around its plan, but for those that only announce it.
pub fn remarks(answer: &str) -> Vec<String> {
    let lines: Vec<_> = answer.lines().collect();
    let Some(plan) = lines_of_the_plan(&lines) else { return Vec::new() };
    let kinds = markdown::fences(&lines);
    let prose = lines.iter().enumerate().map(|(at, line)| {
        let is_prose = !plan.contains(&at) && !kinds[at].is_code() && markdown::heading(line).is_none();
        if is_prose { line.trim() } else { "" }
    });
    let prose = prose.collect::<Vec<_>>().join("\n");
    let says_something = |paragraph: &String| {
        let words = paragraph.split_whitespace().count();
        let announces = paragraph.ends_with(':') || paragraph.starts_with("Here");
        words > 1 && !(announces && words < 8)
    };
    prose.split("\n\n").map(text::one_line).filter(says_something).collect()
}

fn lines_of_the_plan(lines: &[&str]) -> Option<Range<usize>> {
    let list = lines.iter().rposition(|line| line.starts_with("packages:"))?;
    // An indented fence is part of a value.
    let is_fence = |line: &&str| markdown::indent(line) == 0 && markdown::is_fence(line);
    let is_key = |line: &&str| ["version:", "request:", "packages:"].iter().any(|key| line.starts_with(key));
    let open = lines[..list].iter().rposition(is_fence).map_or(0, |fence| fence + 1);
    let first = open + lines[open..].iter().position(is_key).unwrap_or_default();
    let close = lines[list..].iter().position(is_fence).map_or(lines.len(), |length| list + length);
    // With no fence, the plan ends at the first sentence after its last package.
    let last_package = lines[list..close].iter().rposition(|line| line.contains("title")).map_or(list, |at| list + at);
    let is_sentence = |line: &&str| {
        line.starts_with(|c: char| c.is_alphabetic() || c == '*')
            && line.split(':').next().is_some_and(|key| key.contains([' ', '*']) || key == "Note")
    };
    let is_unfenced = close == lines.len();
    let sentence = lines[last_package..close].iter().position(is_sentence).filter(|_| is_unfenced);
    let close = sentence.map_or(close, |at| last_package + at);
    // A line above that may be a mistyped key is left for the parser to refuse.
    let may_be_yaml = |line: &&str| {
        line.starts_with([' ', '-']) || line.split_once(':').is_some_and(|(key, _)| !key.contains([' ', '#']))
    };
    let first = if lines[open..first].iter().any(may_be_yaml) { open } else { first };
    Some(first..close)
}

pub fn parse(source: &str, name: &str) -> Result<Vec<PlannedPackage>> {
    refuse_credentials(source, name)?;
    let plan = yaml::parse::<Option<Plan>>(&unwrapped(source), name, 0)?.unwrap_or_default();
    if !(1..=MOST_PACKAGES).contains(&plan.packages.len()) {
        return Err(Error::new(
            Kind::Plan,
            format!("{name}:1: a plan has 1 to {MOST_PACKAGES} packages, and this one has {}", plan.packages.len()),
            "list them under `packages:`; `git dual help plan` shows an example",
        ));
    }
    let request = plan.request.unwrap_or_default();
    let entry = |package: Spanned<WrittenPackage>| {
        let place = format!("{name}:{}", package.referenced.line());
        let id = package.value.id;
        let test_changes = package.value.test_changes.iter().map(|change| text::one_line(change)).collect();
        let brief = to_brief(package.value, request.trim_end_matches('\n')).map_err(|cause| {
            Error::new(Kind::Plan, format!("{place}: {cause}"), "correct that package; `git dual help plan` shows one")
        })?;
        Ok(PlannedPackage { id, place, brief, test_changes })
    };
    plan.packages.into_iter().map(entry).collect()
}

fn to_brief(package: WrittenPackage, request: &str) -> std::result::Result<Brief, String> {
    if let Some((key, _)) =
        [("title", &package.title), ("goal", &package.goal)].iter().find(|(_, v)| v.trim().is_empty())
    {
        return Err(format!("this package has no `{key}`"));
    }
    let scope =
        package.scope.ok_or("this package has no `scope`: list the paths that it may change, or say read-only")?;
    let prose = |items: Vec<String>| match &items[..] {
        [only] => only.trim().to_owned(),
        _ => items.iter().map(|item| format!("- {}", item.trim())).collect::<Vec<_>>().join("\n"),
    };
    let mut evidence = package.evidence;
    evidence.extend(package.test_changes.iter().map(|change| format!("A planned change to the tests: {change}")));
    Ok(Brief {
        title: text::one_line(&package.title),
        depends_on: package.depends_on,
        checks: package.checks,
        allow: package.allow,
        read: package.read,
        agent: package.agent,
        race: lineup::split(&package.race),
        examine: package.examine,
        commit_message: package.commit_message,
        goal: package.goal.trim().to_owned(),
        evidence: prose(evidence),
        scope: Scope::try_from(match &scope[..] {
            [only] if only.contains(", ") => split_at_commas(only),
            _ => scope,
        })?,
        boundaries: prose(package.boundaries),
        done_when: package.done_when.iter().map(|item| text::one_line(item)).filter(|item| !item.is_empty()).collect(),
        users_words: request.to_owned(),
        ..Brief::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_values_stand_for_lists() {
        let source =
            "packages:\n- title: 2026\n  goal: no\n  scope: a, b\n  checks: make x\n  depends_on: wp-3\n  allow:\n";
        let brief = &parse(source, "p").unwrap()[0].brief;
        assert_eq!((&*brief.title, &*brief.goal), ("2026", "no"));
        assert_eq!(brief.scope.patterns(), ["a", "b"]);
        assert_eq!((&*brief.checks[0], brief.depends_on[0].number()), ("make x", 3));
    }

    #[test]
    fn remarks_are_the_prose_that_says_something() {
        let answer =
            "# Plan\nHere is my plan:\n```yaml\npackages:\n- title: a b c\n```\n\nNote: add is\nin use.\n\nDone.";
        assert_eq!(remarks(answer), ["Note: add is in use."]);
    }

    #[test]
    fn a_plan_with_no_fence_ends_at_a_sentence() {
        let answer = "packages:\n- title: a\n  goal: b\n  scope: c\n\nOne doubt: this plan breaks the API.";
        assert_eq!(parse(answer, "p").unwrap().len(), 1);
        assert_eq!(remarks(answer), ["One doubt: this plan breaks the API."]);
    }

    #[test]
    fn faults_name_their_line() {
        let first = "packages:\n- {title: a, goal: b, scope: c}\n";
        for (rest, expected) in [
            ("- {title: a, goal: b}", "p:3: this package has no `scope`"),
            ("- title: a\n  gaol: b", "p:4: unknown field `gaol`"),
            ("- title: a\n  title: b", "p:4:"),
            ("- id: ../x", "p:3: `../x` is not a package id"),
            ("- allow: [check-failed]", "cannot be waived"),
        ] {
            let message = parse(&format!("{first}{rest}"), "p").unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
