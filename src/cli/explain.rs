use serde::Serialize;

use super::{Exit, Out};
use crate::config::POLICY_FILE;
use crate::model::{Allowance, Rule, Severity};
use crate::rules::reference::{self, Entry, Group};
use crate::sys::error::{Error, Kind};
use crate::text;

/// Say what a rule finds, how to fix it and how to waive it
///
/// It needs no repository.
#[derive(clap::Args)]
pub struct Args {
    /// The id that a finding names, such as test-skipped [default: list all rules]
    rule: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExplainJson {
    /// Every rule, or only the one that was asked for. The texts are Markdown.
    rules: Vec<RuleJson>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RuleJson {
    /// The id that findings name.
    #[cfg_attr(test, schemars(with = "String"))]
    id: Rule,
    /// The heading under which it is listed.
    group: String,
    /// What it finds, in one line.
    summary: String,
    /// What its findings have by default.
    #[cfg_attr(test, schemars(with = "String"))]
    severity: Severity,
    /// When a finding has another severity.
    severity_note: Option<String>,
    /// What it finds, and why that matters.
    finds: String,
    /// The example in words. It is null if the example is a change, which `example_files` then holds.
    example: Option<String>,
    /// The files of an example that is a change.
    example_files: Vec<ExampleFileJson>,
    /// How to fix a finding.
    fix: String,
    /// What it does not report.
    passes: String,
    /// Null if the rule cannot be waived.
    waiver: Option<RuleWaiverJson>,
    /// The page of the manual that says more, as a path below `docs/`.
    see: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ExampleFileJson {
    /// The name of the file.
    path: String,
    /// Its lines, each after `+`, `-` or a space.
    diff: String,
    /// Null for a new file.
    before: Option<String>,
    /// Null for a deleted file.
    after: Option<String>,
}

/// A way of waiving that does not apply to the rule is null.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RuleWaiverJson {
    /// The command for findings that you have been shown. A note blocks nothing, so it has none.
    accept: Option<String>,
    /// The line for a brief's front matter.
    brief: Option<String>,
    /// The line for `[verify.rules]` in the policy.
    policy: Option<String>,
}

pub fn run(args: &Args, out: &Out) -> Exit {
    let mut rules = Vec::new();
    for group in reference::groups() {
        rules.extend(group.rules.iter().map(|entry| RuleJson::new(&group, entry)));
    }
    if let Some(id) = &args.rule {
        let wanted: Rule = id.parse().map_err(|_| unknown_rule(id))?;
        rules.retain(|rule| rule.id == wanted);
        for rule in &rules {
            print_entry(rule, out);
        }
    } else {
        print_list(&rules, out);
    }
    out.json(ExplainJson { rules });
    Ok(0)
}

impl RuleJson {
    fn new(group: &Group, entry: &Entry) -> Self {
        let files = entry.files.iter().map(|(path, diff)| ExampleFileJson {
            path: path.clone(),
            diff: diff.0.clone(),
            before: diff.before(),
            after: diff.after(),
        });
        Self {
            id: entry.rule,
            group: group.title.clone(),
            summary: entry.summary.clone(),
            severity: entry.rule.severity(),
            severity_note: entry.severity_note().map(str::to_owned),
            finds: entry.finds.clone(),
            example: entry.example.clone(),
            example_files: files.collect(),
            fix: entry.fix.clone(),
            passes: entry.passes.clone(),
            waiver: RuleWaiverJson::of(entry.rule),
            see: entry.see.as_ref().unwrap_or(&group.see).clone(),
        }
    }
}

impl RuleWaiverJson {
    fn of(rule: Rule) -> Option<Self> {
        let blocks = rule.severity() != Severity::Note;
        let in_writing = rule.is_waivable_in_writing();
        rule.is_waivable().then(|| Self {
            accept: blocks.then(|| format!("git dual verify WP-1 --accept {rule} --why \"your reason\"")),
            brief: in_writing.then(|| format!("allow: [{}]", Allowance::anywhere(rule))),
            policy: in_writing.then(|| format!("{rule} = \"off\"")),
        })
    }
}

fn unknown_rule(id: &str) -> Error {
    let id = text::clip(id, 60);
    let similar = Rule::similar_to(&id);
    let hint = if similar.is_empty() {
        "run `git dual explain` to list the rules".to_owned()
    } else {
        let ids = text::join(similar.iter().map(|rule| format!("`{rule}`")));
        format!("did you mean {ids}? `git dual explain` lists all rules")
    };
    Error::new(Kind::Usage, format!("there is no rule `{id}`"), hint)
}

fn print_list(rules: &[RuleJson], out: &Out) {
    let width = rules.iter().map(|rule| rule.id.to_string().len()).max().unwrap_or(0);
    for group in rules.chunk_by(|one, next| one.group == next.group) {
        out.say(&format!("{}:", group[0].group));
        for rule in group {
            let padding = " ".repeat("critical".len() - format!("{:?}", rule.severity).len());
            let id = rule.id.to_string();
            out.say_severity(&format!("  {id:width$}  "), rule.severity, &format!("{padding}  {}", rule.summary));
        }
    }
}

fn print_entry(rule: &RuleJson, out: &Out) {
    out.say(&format!("{}: {}\n", rule.id, rule.summary));
    out.say_severity("Severity: ", rule.severity, "");
    if let Some(note) = &rule.severity_note {
        out.say(&indented(note));
    }
    let files = rule.example_files.iter().map(|file| format!("{}:\n{}", file.path, indented(&file.diff)));
    let example = rule.example.clone().unwrap_or_else(|| text::join_lines(files));
    for (heading, body) in [
        ("What it finds", &rule.finds),
        ("Example", &example),
        ("How to fix it", &rule.fix),
        ("What it does not report", &rule.passes),
        ("Waiver", &waiver_text(rule.waiver.as_ref())),
    ] {
        out.say(&format!("\n{heading}:\n{}", indented(body)));
    }
    out.say(&format!("\nMore in the manual: docs/{}", rule.see));
}

fn waiver_text(waiver: Option<&RuleWaiverJson>) -> String {
    let Some(waiver) = waiver else { return "This rule cannot be waived.".to_owned() };
    let mut lines = vec![match &waiver.accept {
        Some(command) => format!("For the findings that you were shown:\n  {command}"),
        None => "A note does not block, so it needs no waiver. You can switch it off.".to_owned(),
    }];
    if let Some(line) = &waiver.brief {
        lines.push(format!("For one package, in its brief:\n  {line}"));
    }
    if let Some(line) = &waiver.policy {
        lines.push(format!("For the whole project, under [verify.rules] in {POLICY_FILE}:\n  {line}"));
    }
    text::join_lines(lines)
}

fn indented(text: &str) -> String {
    text::join_lines(text.lines().map(|line| format!("  {line}").trim_end().to_owned()))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::Cli;
    use crate::config::Policy;
    use crate::model::Finding;
    use crate::verify::Waivers;

    fn is_waived(rule: Rule, policy: &str, allow: &[Allowance]) -> bool {
        let Ok(policy) = Policy::parse(&format!("[verify.rules]\n{policy}")) else { return false };
        let waivers = Waivers { policy: &policy, allow, accepted: &[] };
        waivers.apply(vec![Finding::new(rule, "", "")]).0.is_empty()
    }

    #[test]
    fn a_line_for_the_policy_is_offered_exactly_where_it_works() {
        for &rule in Rule::ALL {
            match RuleWaiverJson::of(rule).and_then(|waiver| waiver.policy) {
                Some(line) => assert!(is_waived(rule, &line, &[]), "{line}"),
                None => assert!(!is_waived(rule, &format!("{rule} = 'off'"), &[]), "{rule}"),
            }
        }
    }

    #[test]
    fn a_line_for_the_brief_is_offered_exactly_where_it_works() {
        #[derive(serde::Deserialize)]
        struct FrontMatter {
            allow: Vec<Allowance>,
        }
        for &rule in Rule::ALL {
            match RuleWaiverJson::of(rule).and_then(|waiver| waiver.brief) {
                Some(line) => {
                    let front_matter: FrontMatter = serde_saphyr::from_str(&line).unwrap();
                    assert!(is_waived(rule, "", &front_matter.allow), "{line}");
                }
                None => assert!(!is_waived(rule, "", &[Allowance::anywhere(rule)]), "{rule}"),
            }
        }
    }

    #[test]
    fn every_offered_command_parses() {
        for command in Rule::ALL.iter().filter_map(|rule| RuleWaiverJson::of(*rule)?.accept) {
            let words = shell_words::split(&command.replace("git dual", "git-dual")).unwrap();
            assert!(Cli::try_parse_from(words).is_ok(), "{command}");
        }
    }
}
