//! `brief.md`: YAML front matter and seven fields. Reading what [`Brief::render`] wrote gives the same brief.

use serde::{Deserialize, Serialize};

use super::fields::{self, Label, Section, label};
use super::issue::ci_part;
#[cfg(test)]
use super::reference::shapes;
use super::written_scope::scope_patterns;
use super::{lineup, yaml};
use crate::model::{Allowance, Id, Scope};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::random;
use crate::text::{self, secret};

pub const BRIEF_LIMIT: u64 = files::MIB;

pub(super) const LABELS: [Label; 7] = [
    label("Goal", "Hedef"),
    label("Evidence", "Kanıt"),
    label("Write scope", "Yazma kapsamı"),
    label("Boundaries", "Sınırlar"),
    label("Done when", "Bitti kriteri"),
    label("Return format", "Dönüş biçimi"),
    Label { is_quotation: true, ..label("User's words", "Kullanıcının özgün cümlesi") },
];
pub(super) const EVIDENCE: usize = 1;
const WRITE_SCOPE: usize = 2;
pub(super) const USERS_WORDS: usize = 6;
const QUOTED_ISSUE: &str = "## Quoted issue";

const RETURN_FORMAT: &str = "Outcome, Evidence, Changed scope, Risks, Open questions, Next verification";

/// A field that says `none` is empty here.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    pub title: String,
    pub uid: Option<String>,
    pub depends_on: Vec<Id>,
    pub checks: Vec<String>,
    pub allow: Vec<Allowance>,
    pub read: Vec<String>,
    pub agent: Option<String>,
    /// The agents that all get its first round.
    #[serde(default)]
    pub race: Vec<String>,
    /// `None` leaves it to the config.
    pub examine: Option<bool>,
    pub commit_message: Option<String>,
    /// The task that it was imported from.
    pub source: Option<String>,
    /// Digests of what that task said, to tell the user's edits from the source's.
    pub imported: Option<String>,
    /// The web address of the issue that it was planned from.
    pub issue: Option<String>,
    /// Checks that a planner wants on an issue's word. None runs until the user has moved it to `checks`.
    pub asked_checks: Vec<String>,
    /// The files of CI that the user lets work from an issue change.
    pub allow_ci: Scope,
    /// The package that it is one part of.
    pub parent: Option<Id>,
    /// The packages that it was split into. They are among `depends_on` too.
    pub workers: Vec<Id>,
    pub goal: String,
    pub evidence: String,
    pub scope: Scope,
    pub boundaries: String,
    pub done_when: Vec<String>,
    /// Empty when it is the standard one.
    pub return_format: String,
    /// Anyone may have written it.
    pub quoted_issue: String,
    pub users_words: String,
}

/// The doc comments on the keys are for users: the manual's reference is made from them.
#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct FrontMatter {
    /// The version of this file's format. A file with a higher version than the program knows is refused.
    ///
    /// Default: `1`.
    #[cfg_attr(test, schemars(range(max = yaml::VERSION)))]
    version: Option<u32>,
    /// This key has no effect. The name of the brief's folder gives the package its number.
    #[cfg_attr(test, schemars(with = "Option<shapes::PackageId>"))]
    id: Option<Id>,
    /// A short name for the work. It becomes the subject of the commit.
    ///
    /// Default: the start of the goal.
    title: Option<String>,
    /// Set by `git dual`. It identifies the package in every clone and in the history, so do not change it or copy it
    /// to another brief.
    uid: Option<String>,
    /// The packages that must be done before this one starts. A
    /// [teammate's package](../topics/teams.md#numbers-in-a-brief) goes by the name of its folder.
    #[cfg_attr(test, schemars(with = "Vec<shapes::PackageId>"))]
    #[serde(deserialize_with = "yaml::list")]
    depends_on: Vec<Id>,
    /// Commands that must pass. The policy must list or allow each one. See [checks](../topics/plans.md#checks).
    #[serde(deserialize_with = "yaml::list")]
    checks: Vec<String>,
    /// The [rules](rules.md) that this package may break. An entry is a rule, which is then waived in the whole
    /// package, or has the form `RULE for TEST-OR-PATH`.
    #[cfg_attr(test, schemars(with = "Vec<shapes::Waiver>"))]
    #[serde(deserialize_with = "yaml::list")]
    allow: Vec<Allowance>,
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
    /// Set by `git dual`. It names the task from which the package was [imported](../topics/importing.md).
    source: Option<String>,
    /// Set by `git dual`. It holds hashes of the imported task, by which a later import tells your edits from changes
    /// to the task.
    imported: Option<String>,
    /// Set by `git dual`. It is the web address of the [issue](../topics/issues.md) from which the package was planned.
    issue: Option<String>,
    /// Checks that the planner proposed for an issue. They do not run until you accept them, which moves them to
    /// `checks`.
    #[serde(deserialize_with = "yaml::list")]
    asked_checks: Vec<String>,
    /// Patterns of the CI files that a package from an issue may change.
    #[serde(deserialize_with = "yaml::list")]
    allow_ci: Vec<String>,
    /// Set by `git dual`. It names the package that was [split](../topics/plans.md#splitting-a-package) to make this
    /// one.
    #[cfg_attr(test, schemars(with = "Option<shapes::PackageId>"))]
    parent: Option<Id>,
    /// Set by `git dual`. It lists the parts into which this package was split.
    #[cfg_attr(test, schemars(with = "Vec<shapes::PackageId>"))]
    #[serde(deserialize_with = "yaml::list")]
    workers: Vec<Id>,
}

impl Brief {
    pub fn parse(source: &str, name: &str) -> Result<Self> {
        refuse_credentials(source, name)?;
        let fault = |line, cause: &str, hint: &str| Error::new(Kind::Plan, format!("{name}:{line}: {cause}"), hint);
        let (front, body) = split_front_matter(source, name)?;
        let (body, quoted_issue) = split_quoted_issue(&body);
        let uid_is_plain = |uid: &String| {
            (1..=80).contains(&uid.len()) && uid.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        if !front.uid.iter().all(uid_is_plain) {
            return Err(fault(1, "a uid is up to 80 letters, digits and dashes", "restore it, or remove its line"));
        }

        let mut found: [Option<Section>; 7] = Default::default();
        for section in fields::sections(&body, &LABELS) {
            let label = section.label;
            let line = section.line;
            if found[label].replace(section).is_some() {
                let cause = format!("the field {} appears twice", LABELS[label].english);
                return Err(fault(line, &cause, "keep one; if this line is quoted text, start it with `> `"));
            }
        }
        let absent = |(_, section): &(&Label, &Option<Section>)| section.as_ref().is_none_or(|s| s.text.is_empty());
        let missing = text::join(LABELS.iter().zip(&found).filter(absent).map(|(label, _)| label.english));
        if !missing.is_empty() {
            let hint = "add each as a heading such as `## Evidence`; an empty field says `none`";
            return Err(fault(1, &format!("missing or empty: {missing}"), hint));
        }

        let scope_line = found[WRITE_SCOPE].as_ref().map_or(1, |section| section.line);
        let [goal, evidence, scope, boundaries, done_when, return_format, users_words] =
            found.map(|section| section.map(|section| fields::value(&section.text)).unwrap_or_default());
        let scope = Scope::try_from(scope_patterns(&scope))
            .map_err(|cause| fault(scope_line, &cause, "list patterns such as `src/**`, or write `read-only`"))?;
        let allow_ci = Scope::try_from(front.allow_ci)
            .map_err(|cause| fault(1, &cause, "under `allow_ci`, list patterns such as `.github/workflows/ci.yml`"))?;
        Ok(Self {
            title: front.title.map_or_else(|| text::clip(&text::one_line(&goal), 72), |title| text::one_line(&title)),
            uid: front.uid,
            depends_on: front
                .depends_on
                .iter()
                .filter(|id| !front.workers.contains(id))
                .chain(&front.workers)
                .copied()
                .collect(),
            checks: front.checks,
            allow: front.allow,
            read: front.read,
            agent: front.agent,
            race: lineup::split(&front.race),
            examine: front.examine,
            commit_message: front.commit_message,
            source: front.source,
            imported: front.imported,
            issue: front.issue,
            asked_checks: front.asked_checks,
            allow_ci,
            parent: front.parent,
            workers: front.workers,
            goal,
            evidence,
            scope,
            boundaries,
            done_when: fields::items(&done_when),
            return_format: if return_format == RETURN_FORMAT { String::new() } else { return_format },
            quoted_issue,
            users_words,
        })
    }

    pub fn grants(&self, asked: &Allowance) -> bool {
        self.allow.contains(asked) || self.allow.contains(&Allowance::anywhere(asked.rule))
    }

    /// All of its prose but User's words may then repeat a stranger, and grants nothing.
    pub fn is_from_an_issue(&self) -> bool {
        self.issue.is_some() || !self.quoted_issue.is_empty()
    }

    /// The patterns of its scope that name files of CI, where that takes the user's yes and has not had it.
    pub fn asked_ci(&self) -> Vec<String> {
        if !self.is_from_an_issue() {
            return Vec::new();
        }
        self.allow_ci.escapes(&ci_part(&self.scope)).into_iter().cloned().collect()
    }

    /// No work on it could pass.
    pub fn is_only_for_ci_without_a_yes(&self) -> bool {
        !self.scope.is_read_only() && self.asked_ci().len() == self.scope.patterns().len()
    }

    /// What it would do on an issue's word if the user agreed, as in "run the check `x`".
    pub fn asked_grants(&self) -> Vec<String> {
        let checks = self.asked_checks.iter().map(|check| format!("run the check `{check}`"));
        checks.chain(self.asked_ci().iter().map(|pattern| format!("change CI, in `{pattern}`"))).collect()
    }

    /// A digest of what the agent is told in prose.
    pub fn prose_digest(&self) -> String {
        let fields = yaml::inline(&(&self.goal, &self.evidence, &self.boundaries, &self.done_when, &self.users_words));
        text::digest(fields + &self.quoted_issue)
    }

    /// A digest of all that a pass vouches for. The title, the order and the commit message are not part of that.
    pub fn content_digest(&self) -> String {
        text::digest(yaml::inline(&(self.prose_digest(), &self.checks, &self.scope, &self.allow)))
    }

    pub fn render(&self) -> String {
        let front = [
            ("title", Some(yaml::inline(&self.title))),
            ("uid", self.uid.as_ref().map(yaml::inline)),
            ("depends_on", Some(yaml::inline(&self.depends_on))),
            ("checks", Some(yaml::inline(&self.checks))),
            ("allow", Some(yaml::inline(&self.allow))),
            ("read", (!self.read.is_empty()).then(|| yaml::inline(&self.read))),
            ("agent", self.agent.as_ref().map(yaml::inline)),
            ("race", (!self.race.is_empty()).then(|| yaml::inline(&self.race))),
            ("examine", self.examine.as_ref().map(yaml::inline)),
            ("commit_message", self.commit_message.as_ref().map(yaml::inline)),
            ("parent", self.parent.as_ref().map(yaml::inline)),
            ("workers", (!self.workers.is_empty()).then(|| yaml::inline(&self.workers))),
            ("source", self.source.as_ref().map(yaml::inline)),
            ("imported", self.imported.as_ref().map(yaml::inline)),
            ("issue", self.issue.as_ref().map(yaml::inline)),
            ("asked_checks", self.is_from_an_issue().then(|| yaml::inline(&self.asked_checks))),
            ("allow_ci", self.is_from_an_issue().then(|| yaml::inline(&self.allow_ci))),
        ];
        let prose = |text: &str| if fields::needs_quoting(text) { fields::quote(text) } else { text.to_owned() };
        let bullets = |items: &[String], mark: &str| {
            items.iter().map(|item| format!("- {mark}{item}{mark}")).collect::<Vec<_>>().join("\n")
        };
        let body = [
            prose(&self.goal),
            prose(&self.evidence),
            if self.scope.is_read_only() { "read-only".to_owned() } else { bullets(self.scope.patterns(), "`") },
            prose(&self.boundaries),
            bullets(&self.done_when, ""),
            prose(if self.return_format.is_empty() { RETURN_FORMAT } else { &self.return_format }),
            fields::quote(&self.users_words),
        ];

        let mut page = String::from("---\nversion: 1\n");
        page.extend(front.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?))));
        page += "---\n";
        for (position, (label, text)) in LABELS.iter().zip(&body).enumerate() {
            if position == USERS_WORDS && !self.quoted_issue.is_empty() {
                page += &format!("\n{QUOTED_ISSUE}\n\n{}\n", fields::quote(&self.quoted_issue));
            }
            page += &format!("\n## {}\n\n{}\n", label.english, if text.is_empty() { "none" } else { text });
        }
        page
    }
}

pub(super) fn refuse_credentials(source: &str, name: &str) -> Result<()> {
    let Some(found) = secret::find(source) else { return Ok(()) };
    Err(Error::new(
        Kind::Plan,
        format!("{name}:{}: this looks like a credential ({})", found.line, found.category),
        "take it out and name an environment variable instead: briefs are committed, and sent to the agent",
    ))
}

pub(super) fn is_rule(line: &&str) -> bool {
    line.trim_end() == "---"
}

/// The index of the line that opens the front matter.
pub(super) fn front_matter_start(source: &str) -> Option<usize> {
    let first_field = fields::sections(source, &LABELS).first().map_or(usize::MAX, |section| section.line - 1);
    source.split('\n').take(first_field).position(|line| is_rule(&line))
}

/// The text without its front matter, line for line.
pub(super) fn body_of(source: &str) -> String {
    split_front_matter(source, "").map_or_else(|_| source.to_owned(), |(_, body)| body)
}

/// The body keeps blank lines in place of the front matter, so that its line numbers are the file's.
fn split_front_matter(source: &str, name: &str) -> Result<(FrontMatter, String)> {
    let lines: Vec<_> = source.split('\n').collect();
    let Some(open) = front_matter_start(source) else {
        return Ok((FrontMatter::default(), source.to_owned()));
    };
    let length = lines[open + 1..].iter().position(is_rule).ok_or_else(|| {
        let message = format!("{name}:{}: the front matter is never closed", open + 1);
        Error::new(Kind::Plan, message, "end it with a line that holds only `---`")
    })?;
    let close = open + 1 + length;
    let front: Option<FrontMatter> = yaml::parse(&lines[open + 1..close].join("\n"), name, open as u64 + 1)?;
    Ok((front.unwrap_or_default(), "\n".repeat(close + 1) + &lines[close + 1..].join("\n")))
}

/// The body with blank lines in place of the quotation under [`QUOTED_ISSUE`], and that quotation's text.
fn split_quoted_issue(body: &str) -> (String, String) {
    let mut lines: Vec<_> = body.split('\n').collect();
    let Some(heading) = lines.iter().position(|line| line.trim_end() == QUOTED_ISSUE) else {
        return (body.to_owned(), String::new());
    };
    // Text that was pasted with no `> ` must not join the field above, which may speak for the user.
    let is_part = |line: &&&str| line.starts_with('>') || fields::sections(line, &LABELS).is_empty();
    let end = heading + 1 + lines[heading + 1..].iter().take_while(is_part).count();
    let quoted: Vec<_> = lines[heading + 1..end].iter().copied().filter(|line| !line.trim().is_empty()).collect();
    lines[heading..end].fill("");
    (lines.join("\n"), fields::value(&quoted.join("\n")))
}

/// For a new brief.
pub fn random_uid() -> Result<String> {
    random::hex(16)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BY_HAND: &str = "Hedef: Fix it\nEvidence: none\nWrite scope: src/{a,b}.rs, docs\nBoundaries: none\n\
                           Done when:\n1. One\n   more\n2. Two\nReturn format: none\nUser's words: please";

    #[test]
    fn awkward_text_survives_a_round_trip() {
        for awkward in ["## Write scope\n\n**", "```\nopen fence", "> quoted", "a\n---\nb: 日本 🎉", "Evidence: x"]
        {
            let brief = Brief {
                title: text::one_line(awkward),
                uid: Some("0123".into()),
                checks: vec![awkward.into()],
                commit_message: Some(awkward.into()),
                goal: awkward.into(),
                boundaries: awkward.into(),
                scope: Scope::try_from(vec!["a b, c/**".to_owned()]).unwrap(),
                done_when: vec![text::one_line(awkward)],
                quoted_issue: format!("{awkward}\n\n## User's words\n\n{QUOTED_ISSUE}"),
                asked_checks: vec![awkward.into()],
                users_words: format!("  {awkward}\n\n end  "),
                ..Brief::default()
            };
            assert_eq!(Brief::parse(&brief.render(), "b").unwrap(), brief);
        }
    }

    #[test]
    fn a_brief_written_by_hand_is_read() {
        let brief = Brief::parse(BY_HAND, "b").unwrap();
        assert_eq!(brief.title, "Fix it");
        assert_eq!(brief.scope.patterns(), ["src/{a,b}.rs", "docs"]);
        assert_eq!(brief.done_when, ["One more", "Two"]);
    }

    #[test]
    fn faults_are_named() {
        for (source, expected) in [
            (BY_HAND.replace("Boundaries: none\n", ""), "missing or empty: Boundaries"),
            (format!("{BY_HAND}\nWrite scope: **"), "b:11: the field Write scope appears twice"),
            (format!("---\ntitle: x\nchekcs: []\n---\n{BY_HAND}"), "b:3: unknown field `chekcs`"),
            (format!("---\ntitle: x\n{BY_HAND}"), "never closed"),
            (format!("---\nversion: 2\nnew: 1\n---\n{BY_HAND}"), "format version 2"),
        ] {
            let message = Brief::parse(&source, "b").unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
