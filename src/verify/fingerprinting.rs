//! Takes the fingerprint of a policy and a brief.

use serde_json::json;

use crate::config::Policy;
use crate::model::PolicyFingerprint;
use crate::plan::Brief;

pub fn fingerprint(policy: &Policy, brief: &Brief) -> PolicyFingerprint {
    let setup = &policy.worktree;
    let mut waivers =
        vec![json!(brief.allow), json!(policy.rules), json!(policy.tolerate_baseline), json!(policy.retries)];
    waivers.extend((brief.examine == Some(false)).then(|| json!("unexamined")));
    waivers.extend(brief.is_from_an_issue().then(|| json!({"allow_ci": brief.allow_ci})));
    let parts = [
        ("commands", json!([policy.commands, setup.setup, setup.copy, setup.keep])),
        ("checks", json!(brief.checks)),
        ("write scope", json!(brief.scope)),
        ("waivers", json!(waivers)),
        ("rules", json!([policy.project_rules, policy.slop_level, policy.slop_exclude, policy.canary])),
        ("scripts in .verify/", json!(policy.files.scripts_digest())),
    ];
    PolicyFingerprint::of_parts(parts.map(|(name, value)| (name, value.to_string())))
}
