//! Puts a package's state into words. Nothing reads these sentences back.

use super::Record;
use crate::config::CONFIG_FILE;
use crate::lifecycle::{Blocker, Note, State, TakenOut};
use crate::model::Rule;
use crate::text;

impl Record {
    /// Why it is where it is, if that needs saying.
    pub fn reason(&self) -> Option<String> {
        match self.life.state() {
            State::Landed { .. } => None,
            State::Blocked { on, .. } => {
                Some(on.iter().map(|blocker| self.describe_blocker(blocker)).collect::<Vec<_>>().join("; also, "))
            }
            State::Cancelled { taken_out, .. } => taken_out.as_ref().map(|how| self.describe_taking_out(how)),
            _ => self.life.note().map(|note| self.describe_note(note)),
        }
    }

    pub fn describe_blocker(&self, blocker: &Blocker) -> String {
        let with_rules = |cause: String, rules: &[Rule]| match rules {
            [] => cause,
            _ => format!("{cause}: {}", text::join(rules)),
        };
        match blocker {
            Blocker::User { why } => why.clone(),
            Blocker::Question { text } | Blocker::Stuck { why: text } => format!("the agent needs you: {text}"),
            Blocker::NeedsWaiver { rules, explanation } => {
                let flags: String = rules.iter().map(|rule| format!(" --accept {rule}")).collect();
                let command = format!("git dual verify {}{flags} --why …", self.id);
                format!("needs-waiver: the agent says \"{explanation}\". If you agree: {command}")
            }
            Blocker::RoundsSpent { corrections, rules } => {
                let corrections = text::count(*corrections as usize, "correction");
                with_rules(format!("still failing after {corrections} (max_corrections)"), rules)
            }
            Blocker::SameTree { rules } => with_rules("two rounds gave the same tree".into(), rules),
            Blocker::OverBudget { spending, rules } => {
                let spent = format!("it has cost ${:.2}, and budget_usd is {}", spending.cost_usd, spending.budget_usd);
                format!("{}; raise the budget before you reopen it", with_rules(spent, rules))
            }
            Blocker::BoardLost => format!(
                "its board was lost, and nothing tells where it was to land or whether it did; \
                 reopen it to land it on {}, or first set `target` in {CONFIG_FILE}",
                self.target
            ),
        }
    }

    fn describe_taking_out(&self, taken_out: &TakenOut) -> String {
        let how = match &taken_out.reverted_by {
            Some(commit) => format!("reverted by {}", commit.short()),
            None => "taken out by a reset, a rebase or an amend".to_owned(),
        };
        format!("it landed on {} and was {how}; `git dual reopen {}` brings it back", self.target, self.id)
    }

    fn describe_note(&self, note: &Note) -> String {
        match note {
            Note::Stopped { cause } => cause.clone(),
            Note::LeaseLost { to } => format!("its lease went to {to}; its work is kept"),
            Note::DependencyUnsealed { dependency } => {
                format!("it was built on a seal of {dependency} that was taken back")
            }
            Note::BriefEdited => "its brief was edited after it passed, so that pass is void".to_owned(),
            Note::LandingFailed if !self.work.from_the_forge.taken_in.is_empty() => {
                format!("it does not pass with what others have pushed, on {} as that is now", self.target)
            }
            Note::LandingFailed => format!("it does not pass on {} as that is now", self.target),
        }
    }
}
