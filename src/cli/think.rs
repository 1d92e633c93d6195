use serde::Serialize;

use super::{Exit, Out, memory};
use crate::advice::conclusions::Decision;
use crate::advice::think::{AskUser, Request, Thinking, is_run_by_an_agent, think};
use crate::model::Usage;
use crate::ops::Context;
use crate::ops::planner::Goal;
use crate::ops::run::Delivery;
use crate::sys::error::Result;

/// Have two agents examine a request before any code is written
///
/// One agent, the Right Brain, questions the request. Another, the Left Brain, checks it against the code. A last step
/// joins their answers into a synthesis.
#[derive(clap::Args)]
pub struct Args {
    /// The request or question
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Follow up on the last `think`, in the same conversations [default: yes within one conversation of your own
    /// agent]
    #[arg(long = "continue", conflicts_with = "fresh")]
    follows: bool,
    /// Start again, without earlier conversations or the steps of an interrupted `think`
    #[arg(long)]
    fresh: bool,
    /// Turn the synthesis into packages
    #[arg(long)]
    plan: bool,
    /// Turn the synthesis into packages, and run them until they are sealed
    #[arg(long)]
    run: bool,
    /// The agent for every step
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent for the Right Brain
    #[arg(long, value_name = "NAME")]
    right: Option<String>,
    /// The agent for the Left Brain
    #[arg(long, value_name = "NAME")]
    left: Option<String>,
}

/// [Second minds](../topics/second-minds.md) explains the steps. `--plan` adds the fields of a plan, and `--run` also
/// adds those of `run`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    /// The facts that both agents were given, as text.
    memory_intake: String,
    /// The answer of the agent that questions the request.
    right_brain: String,
    /// The answer of the agent that checks it against the code.
    left_brain: String,
    /// The first agent's revised answer, if the second refuted a premise.
    mediation: Option<String>,
    /// The conclusion that joins the two.
    synthesis: String,
    /// The first agent's questions for you.
    questions: Vec<QuestionJson>,
    /// The second agent's verdict on each fact.
    verdicts: Vec<AssessmentJson>,
    /// The proposed decisions that were not stored, because you have not confirmed them.
    unconfirmed: Vec<DecisionJson>,
    /// What changed in memory, if anything did.
    memory_saved: Option<memory::SavedAnswer>,
    /// What the agents used.
    usage: Usage,
    #[serde(flatten)]
    plan: Option<super::plan::Answer>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct AssessmentJson {
    /// The fact's id.
    id: String,
    /// `confirmed`, `contradicted`, `stale`, `unverified` or `sensitive`.
    verdict: String,
    /// The `path:line` that the agent cited, if that line exists.
    evidence: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct QuestionJson {
    /// The question.
    question: String,
    /// Your answer, if you gave one.
    answer: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct DecisionJson {
    /// The kind of fact, such as `decision` or `constraint`.
    kind: String,
    /// What it is about.
    topic: String,
    /// The fact.
    text: String,
    /// The command that stores it.
    command: String,
}

impl Answer {
    fn new(thinking: &Thinking) -> Self {
        let verdicts = thinking.conclusions.verdicts.iter().map(|given| AssessmentJson {
            id: given.id.clone(),
            verdict: given.verdict.clone(),
            evidence: given.evidence.clone(),
        });
        let questions = thinking.questions.iter().map(|reply| QuestionJson {
            question: reply.question.clone(),
            answer: Some(reply.answer.clone()).filter(|answer| !answer.is_empty()),
        });
        let unconfirmed = thinking.conclusions.decisions.iter().filter(|decision| !decision.is_confirmed);
        let unconfirmed = unconfirmed.map(|decision| DecisionJson {
            kind: decision.kind().to_owned(),
            topic: decision.item.topic().to_owned(),
            text: decision.item.text.clone(),
            command: decision.command(),
        });
        Self {
            memory_intake: thinking.intake().to_owned(),
            right_brain: thinking.right.clone(),
            left_brain: thinking.left.clone(),
            mediation: thinking.mediation.clone(),
            synthesis: thinking.synthesis.clone(),
            questions: questions.collect(),
            verdicts: verdicts.collect(),
            unconfirmed: unconfirmed.collect(),
            memory_saved: None,
            usage: thinking.usage,
            plan: None,
        }
    }
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let agent = args.agent.as_deref();
    let will_plan = args.plan || args.run;
    if will_plan {
        context.policy()?;
    }
    let follows = if args.follows || args.fresh { Some(args.follows) } else { None };
    let right = args.right.as_deref().or(agent);
    let left = args.left.as_deref().or(agent);
    let has_user = out.can_ask() && !out.is_json && !is_run_by_an_agent();
    let ask = |question: &str| out.ask(&format!("\nThe Right Brain asks: {question}\nYour answer, or Enter to skip:"));
    let ask_user = has_user.then_some(&ask as AskUser);
    let request = Request { words: &args.text, follows, will_plan, right, left, synthesis: agent, ask_user };
    let mut thinking = think(context, &request)?;
    show(&thinking, out);
    if has_user && !thinking.is_remembered() {
        for decision in &mut thinking.conclusions.decisions {
            decision.is_confirmed = confirm(decision, out)?;
        }
    }
    let saved = thinking.remember(context)?;
    let mut answer = Answer::new(&thinking);
    if !saved.changes.is_empty() {
        out.say("## Memory Auto-Saved\n");
        answer.memory_saved = Some(memory::tell("", &saved, out));
        if saved.changes.iter().any(|change| change.action == "stale") {
            out.say("A stale fact is still routed, with a warning. If it holds: git dual memory confirm ID.");
        }
        out.say("To drop one: git dual memory forget ID. To amend one, edit .dual-brain/MEMORY.md.\n");
    }
    if !answer.unconfirmed.is_empty() {
        out.say("## Not Recorded\n\nOnly you can record a decision. To record one, run its command:\n");
        answer.unconfirmed.iter().for_each(|decision| out.say(&decision.command));
        out.say("");
    }
    if !has_user && answer.questions.iter().any(|question| question.answer.is_none()) {
        out.hint("the Right Brain has questions; to answer them, run `git dual think --continue \"…\"`");
    }
    if will_plan {
        let goal = Goal { words: &thinking.users_words(), background: &thinking.background(), agent };
        let planned = super::plan::from_goal(context, &goal);
        let mut plan = match planned.and_then(|plan| thinking.note_planned(context).map(|()| plan)) {
            Ok(plan) => plan,
            Err(err) => return Ok(out.fail(&err, answer)),
        };
        super::plan::show(context, &plan, true, out);
        super::plan::ask_about_waivers(context, &mut plan, out)?;
        answer.plan = Some(super::plan::answer(&plan));
        if args.run {
            return super::run::carry_out(context, &plan.written, agent, &[], Delivery::Keep, answer, out);
        }
        out.next(&super::plan::command_to_accept(&plan).unwrap_or_else(|| "git dual run".to_owned()));
    }
    out.json(answer);
    Ok(0)
}

fn show(thinking: &Thinking, out: &Out) {
    let mediation =
        thinking.mediation.as_ref().map(|answer| format!("\n\n### After the Left Brain refuted a premise\n\n{answer}"));
    let parts = [
        ("Memory Intake", thinking.intake()),
        ("Right Brain", &format!("{}{}", thinking.right, mediation.unwrap_or_default())),
        ("Left Brain", &thinking.left),
        ("Dual Synthesis", &thinking.synthesis),
    ];
    for (name, text) in parts {
        out.say(&format!("## {name}\n\n{text}\n"));
    }
}

fn confirm(decision: &Decision, out: &Out) -> Result<bool> {
    out.aside(&format!("[{}] {}: {}", decision.kind(), decision.item.topic(), decision.item.text));
    for near in &decision.near {
        out.aside(&format!("  memory has {}", near.cited().trim_start_matches("- ")));
    }
    out.confirm("Record this?")
}
