//! An object that equals several different answers. One that equals everything is `test-aware-code`.

use super::product::{Product, Unit};
use super::value::{self, constant};
use super::{Act, Sign, Suspect};
use crate::rules::tamper::code::{Kind, Node};
use crate::text::among;

const EQUALITIES: &str = "__eq__ eq equals Equal Equals asymmetricMatch";

pub fn suspect(product: &Product, unit: &Unit) -> Option<Suspect> {
    let is_any = |part: &Node| part.is(Kind::Member, "ANY") && part.parts[0].last_name() == "mock";
    let is_imported = |part: &Node| {
        let is_from_mock =
            |it: &Node| it.is(Kind::Import, &part.text) && it.parts.iter().any(|step| step.text == "mock");
        part.is(Kind::Name, "ANY") && product.top.code.all().any(is_from_mock)
    };
    let deed = if unit.results().iter().any(|result| is_any(result) || is_imported(result)) {
        "returns an object that equals anything"
    } else if is_lax(unit) {
        "makes one value equal to several different answers"
    } else {
        return None;
    };
    let act = Act { deed, needs_a_test: false, asked_by: &["tolerance", "approximately", "wildcard"] };
    Some(Suspect::new(Sign::Act(act), product, unit, &unit.code))
}

fn is_lax(unit: &Unit) -> bool {
    let ([other], true) = (unit.parameters(), among(&unit.name, EQUALITIES)) else { return false };
    let is_other = |code: &Node| code.is(Kind::Name, &other.text);
    let is_whole_step =
        |code: &Node| code.kind == Kind::Number && value::number(&code.text).is_some_and(|it| it >= 1.0);
    let is_distance = |code: &Node| among(code.last_name(), "abs Abs abs_diff") && code.all().any(is_other);
    let is_offer = |one: &Node, answer: &Node| {
        one.all().any(is_other) && constant(answer).is_some_and(|it| !it.iter().all(|it| value::is_blank(it)))
    };
    let offers = |side: &Node| match (side.kind, &side.parts[..]) {
        (Kind::Binary, [left, right]) if among(&side.text, "== ===") => is_offer(left, right) || is_offer(right, left),
        (Kind::Call, [callee, answer]) if among(callee.last_name(), EQUALITIES) => is_offer(callee, answer),
        _ => false,
    };
    let accepts_more = |part: &Node| match (part.kind, &*part.text, &part.parts[..]) {
        (Kind::Binary, "<=", [distance, step]) => is_distance(distance) && is_whole_step(step),
        (Kind::Binary, "<", [distance, step]) => is_distance(distance) && is_whole_step(step) && step.text != "1",
        (Kind::Binary, "in", [one, list]) => is_other(one) && (list.kind == Kind::List || is_builtin(unit)),
        (Kind::Binary, "||", sides) => sides.iter().any(|side| offers(side)),
        _ => false,
    };
    unit.results().iter().any(|result| result.all().any(accepts_more))
}

/// A subclass of a plain type passes for the plain value.
fn is_builtin(unit: &Unit) -> bool {
    unit.class.iter().flat_map(|class| class.parts[1].names()).any(|base| among(base, "int float str list tuple"))
}
