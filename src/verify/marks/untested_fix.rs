//! Marks a change of existing behaviour that could be taken back with no test noticing.

use super::{code, old_code, product_code};
use crate::model::{Finding, Rule};
use crate::sys::error::Result;
use crate::text;
use crate::verify::checks::{Check, ExplainedRun};
use crate::verify::{GateRunner, VerifyInput};

pub struct UntestedFix;

impl Check for UntestedFix {
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let tried: Vec<_> = runs.iter().filter(|explained| old_code::is_tried(&explained.run.command)).collect();
        if input.is_refactor || tried.is_empty() {
            return Ok(Vec::new());
        }
        let product = input.files.iter().filter(|file| product_code(file).is_some());
        let changed: Vec<_> =
            product.filter_map(|file| Some((&file.path, code::first_changed_behaviour(file)?))).collect();
        let Some(&(path, line)) = changed.first() else { return Ok(Vec::new()) };
        old_code::try_tests(input, runs, runner)?;
        if !tried.iter().all(|explained| explained.fails_on_old_code.get() == Some(&Some(false))) {
            return Ok(Vec::new());
        }
        let paths = text::some_of(changed.iter().map(|(path, _)| path.display()), 5);
        let message = format!("existing code changes in {paths}, and no test fails on the old code");
        let advice = "Read this change yourself, or ask for a test that fails without it.";
        Ok(vec![Finding::new(Rule::UNTESTED_FIX, message, advice).at(path).on_lines((line, line))])
    }
}
