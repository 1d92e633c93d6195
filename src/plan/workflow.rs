//! A workflow: steps and their order, to be filled in with a goal. Like an import, it can bring no command and no waiver.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Brief, Graph, yaml};
use crate::model::{Id, Scope};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

pub const WORKFLOW_FILE: &str = "workflow.yaml";
const MOST_NODES: usize = 50;

pub struct Workflow {
    description: String,
    /// Each with the positions of those that come before it.
    steps: Vec<(Node, Vec<usize>)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    description: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    id: String,
    #[serde(alias = "name", alias = "label")]
    title: String,
    #[serde(alias = "description", alias = "prompt")]
    goal: String,
    #[serde(deserialize_with = "yaml::list")]
    scope: Vec<String>,
    #[serde(deserialize_with = "yaml::list")]
    done_when: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an edge is {from: a, to: b} or [a, b]")]
enum Edge {
    Named { from: String, to: String },
    Pair([String; 2]),
}

impl Workflow {
    pub fn parse(source: &str, name: &str) -> Result<Self> {
        let fault = |cause: String| Error::new(Kind::Config, format!("{name}: {cause}"), "correct the workflow");
        let File { description, nodes, edges } = yaml::parse(source, name, 0)?;
        let positions: BTreeMap<_, _> = nodes.iter().map(|node| node.id.clone()).zip(0..).collect();
        if !(1..=MOST_NODES).contains(&nodes.len()) || positions.len() < nodes.len() || positions.contains_key("") {
            return Err(fault(format!("it needs 1 to {MOST_NODES} `nodes`, each with an `id` of its own")));
        }
        nodes.iter().try_for_each(|node| Scope::try_from(node.scope.clone()).map(drop)).map_err(fault)?;
        let mut steps: Vec<_> = nodes.into_iter().map(|node| (node, Vec::new())).collect();
        for Edge::Named { from, to } | Edge::Pair([from, to]) in &edges {
            let [from, to] = [from, to].map(|id| {
                positions
                    .get(id)
                    .copied()
                    .ok_or_else(|| fault(format!("an edge names `{}`, which is no node", text::clip(id, 60))))
            });
            steps[to?].1.push(from?);
        }
        let ids: Vec<_> = Id::sequence().take(steps.len()).collect();
        let graph = Graph::new(
            ids.iter().zip(&steps).map(|(id, (_, after))| (*id, after.iter().map(|position| ids[*position]).collect())),
        );
        graph.waves().map_err(|_| fault("its edges form a cycle".into()))?;
        Ok(Self { description, steps })
    }

    pub fn description(&self) -> String {
        let steps = self.steps.iter().map(|(node, _)| node.name()).collect::<Vec<_>>().join(", then ");
        text::clip(&text::one_line(&format!("{} Steps: {steps}.", self.description)), 400)
    }

    /// A brief for each step, with the positions of those that it depends on. `scope` is for steps that have none of their own.
    pub fn briefs(&self, goal: &str, scope: &Scope) -> Vec<(Brief, Vec<usize>)> {
        let subject = text::clip(&text::one_line(goal), 60);
        let brief = |(node, after): &(Node, Vec<usize>)| {
            let own = if node.scope.is_empty() { None } else { Scope::try_from(node.scope.clone()).ok() };
            let task = if node.goal.trim().is_empty() { node.name() } else { node.goal.trim() };
            let done_when = if node.done_when.is_empty() {
                vec![format!("This is done: {}", node.name())]
            } else {
                node.done_when.clone()
            };
            let brief = Brief {
                title: text::one_line(&if subject.is_empty() {
                    node.name().to_owned()
                } else {
                    format!("{}: {subject}", node.name())
                }),
                goal: task.to_owned(),
                scope: own.unwrap_or_else(|| scope.clone()),
                done_when: done_when.iter().map(|criterion| text::one_line(criterion)).collect(),
                users_words: goal.to_owned(),
                ..Brief::default()
            };
            (brief, after.clone())
        };
        self.steps.iter().map(brief).collect()
    }
}

impl Node {
    fn name(&self) -> &str {
        if self.title.trim().is_empty() { &self.id } else { self.title.trim() }
    }
}
