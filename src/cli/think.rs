use serde::Serialize;

use super::{Exit, Out, memory};
use crate::advice::think::{Request, Thinking, think};
use crate::model::Usage;
use crate::ops::Context;
use crate::ops::planner::Goal;
use crate::ops::run::Delivery;

/// Question a request with a Right Brain, check it against the code with a Left Brain, and join the two
#[derive(clap::Args)]
pub struct Args {
    /// The request or question
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Follow the last one, in each brain's own conversation [default: within one conversation of your agent]
    #[arg(long = "continue", conflicts_with = "fresh")]
    follows: bool,
    /// Follow nothing, and keep no step of an interrupted run
    #[arg(long)]
    fresh: bool,
    /// Turn the synthesis into packages
    #[arg(long)]
    plan: bool,
    /// Turn the synthesis into packages, and run them until they are sealed
    #[arg(long)]
    run: bool,
    /// The agent for every role
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent for the Right Brain
    #[arg(long, value_name = "NAME")]
    right: Option<String>,
    /// The agent for the Left Brain
    #[arg(long, value_name = "NAME")]
    left: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    memory_intake: String,
    right_brain: String,
    left_brain: String,
    mediation: Option<String>,
    synthesis: String,
    verdicts: Vec<AssessmentJson>,
    memory_saved: Option<memory::SavedAnswer>,
    usage: Usage,
    /// The fields of `plan`.
    #[serde(flatten)]
    plan: Option<super::plan::Answer>,
}

#[derive(Serialize)]
struct AssessmentJson {
    id: String,
    verdict: String,
    evidence: Option<String>,
}

impl Answer {
    fn new(thinking: &Thinking) -> Self {
        let verdicts = thinking.verdicts.iter().map(|given| AssessmentJson {
            id: given.id.clone(),
            verdict: given.verdict.clone(),
            evidence: given.evidence.clone(),
        });
        Self {
            memory_intake: thinking.intake().to_owned(),
            right_brain: thinking.right.clone(),
            left_brain: thinking.left.clone(),
            mediation: thinking.mediation.clone(),
            synthesis: thinking.synthesis.clone(),
            verdicts: verdicts.collect(),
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
    let mut thinking =
        think(context, &Request { words: &args.text, follows, will_plan, right, left, synthesis: agent })?;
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
    let mut answer = Answer::new(&thinking);
    if !thinking.saved.changes.is_empty() {
        out.say("## Memory Auto-Saved\n");
        answer.memory_saved = Some(memory::tell("", &thinking.saved, out));
        out.say("To drop one: git dual memory forget ID. To amend one, edit .dual-brain/MEMORY.md.\n");
    }
    if will_plan {
        let goal = Goal { words: &thinking.users_words(), background: &thinking.synthesis, agent };
        let planned = super::plan::from_goal(context, &goal);
        let mut plan = match planned.and_then(|plan| thinking.note_planned(context).map(|()| plan)) {
            Ok(plan) => plan,
            Err(err) => return Ok(out.fail(&err, answer)),
        };
        super::plan::show(context, &plan, true, out);
        super::plan::ask_about_waivers(context, &mut plan, out)?;
        answer.plan = Some(super::plan::answer(&plan));
        if args.run {
            return super::run::carry_out(context, &plan.written, agent, Delivery::Keep, answer, out);
        }
        out.next(&super::plan::command_to_accept(&plan).unwrap_or_else(|| "git dual run".to_owned()));
    }
    out.json(answer);
    Ok(0)
}
