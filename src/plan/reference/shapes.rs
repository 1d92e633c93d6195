//! Schemas for the values of a plan that are text in a form of their own.

use schemars::JsonSchema;

use crate::model::Rule;

#[derive(JsonSchema)]
#[schemars(extend("pattern" = r"^\s*([Ww][Pp][-_ –]*)?[0-9]+\s*$"), with = "String")]
pub struct PackageId;

#[derive(JsonSchema)]
#[schemars(extend("pattern" = waiver_pattern()), with = "String")]
pub struct Waiver;

fn waiver_pattern() -> String {
    format!(r"^\s*({})(\s+for\s+\S|\s*$)", Rule::waivable_ids().join("|"))
}
