//! Receipts that the real `ssh-keygen` signs, and `audit --require-signed`.

use std::process::Child;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use crate::squashes::{EDIT_THE_TWIN, MOVE, edit_receipt, squash, with_twin_lines};
use crate::world::{OWN_FILE, PLAIN_FENCE, Ran, World, skip};

const OWN_KEY: &str = "git config dual.signingKey '~/keys/ada'";
const SIGNS_COMMITS: &str = "git config gpg.format ssh && git config commit.gpgSign true";

/// Ada's key is allowed at the tag `start`, and Eve's is not. Neither is configured.
fn with_keys() -> Option<World> {
    let world = World::new();
    if world.try_sh("command -v ssh-keygen").code != 0 {
        skip("ssh-keygen is not installed");
        return None;
    }
    world.sh("mkdir ~/keys && for name in ada eve; do ssh-keygen -q -t ed25519 -N '' -f ~/keys/$name; done");
    allow(&world, "ada");
    world.sh("git tag start");
    Some(world)
}

fn allow(world: &World, name: &str) {
    world.sh(&format!("echo \"{name}@example.com $(cat ~/keys/{name}.pub)\" >> .verify/allowed_signers"));
    world.sh("git add .verify && git commit -qm Signers");
}

fn seal(world: &World, set_up: &str) {
    world.sh(set_up);
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0);
}

fn signed() -> Option<World> {
    with_keys().inspect(|world| seal(world, OWN_KEY))
}

/// The signature of each commit, or its status where no receipt speaks for it.
#[track_caller]
fn signatures(world: &World, range: &str, code: i32) -> String {
    let answer = world.dual(&format!("audit {range} --require-signed --allow-unsealed --json")).expect(code).json();
    let word = |commit: &Value| commit["signature"].as_str().or(commit["status"].as_str()).unwrap().to_owned();
    answer["commits"].as_array().unwrap().iter().map(word).collect::<Vec<_>>().join(" ")
}

fn decoded(field: &Value) -> Vec<u8> {
    BASE64.decode(field.as_str().unwrap()).unwrap()
}

struct SshAgent(Child);

impl SshAgent {
    /// It holds Ada's key, which is then nowhere else.
    fn start(world: &World) -> Self {
        world.set_env("SSH_AUTH_SOCK", world.root.join("out/agent"));
        let agent = Self(world.command("exec ssh-agent -D -a \"$SSH_AUTH_SOCK\"").spawn().unwrap());
        world.wait_for("agent");
        world.sh("ssh-add ~/keys/ada && rm ~/keys/ada");
        agent
    }
}

impl Drop for SshAgent {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn the_envelope_can_be_verified_without_the_tool() {
    let Some(world) = signed() else { return };
    let receipt: Value = serde_json::from_str(&world.sh("git notes --ref=dual show dual/WP-1")).unwrap();
    let payload = String::from_utf8(decoded(&receipt["envelope"]["payload"])).unwrap();
    world.write("../signed", format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len()));
    world.write("../signature", decoded(&receipt["envelope"]["signatures"][0]["sig"]));
    world.sh(
        "ssh-keygen -Y verify -n git-dual-receipt -f .verify/allowed_signers -I ada@example.com -s ../signature < ../signed",
    );
    let statement: Value = serde_json::from_str(&payload).unwrap();
    assert_eq!(statement["subject"][0]["digest"]["gitTree"], world.sh("git rev-parse 'dual/WP-1^{tree}'"));
}

#[test]
fn every_write_of_a_receipt_is_signed() {
    let Some(world) = signed() else { return };
    world.dual("review WP-1 --by Ben --approve").expect(0);
    assert_eq!(signatures(&world, "start..dual/WP-1", 0), "good");
    world.sh(&format!("{MOVE} && git dual land && git dual revert WP-1"));
    assert_eq!(signatures(&world, "start..main", 0), "unsealed good good");
}

#[test]
fn the_key_for_commits_signs_in_each_of_its_forms() {
    for key in [
        "user.signingKey '~/keys/ada.pub'",
        "user.signingKey \"key::$(cat ~/keys/ada.pub)\"",
        "gpg.ssh.defaultKeyCommand 'ssh-add -L'",
    ] {
        let Some(world) = with_keys() else { return };
        let _agent = SshAgent::start(&world);
        seal(&world, &format!("{SIGNS_COMMITS} && git config {key}"));
        world.dual("audit start..dual/WP-1 --require-signed").expect(0).says("signed by ada@example.com");
    }
}

#[test]
fn the_users_signing_program_signs() {
    let Some(world) = with_keys() else { return };
    world.script("../bin/signer", "echo \"$4\" >> \"$OUT/namespaces\"; exec ssh-keygen \"$@\"");
    seal(
        &world,
        &format!("{SIGNS_COMMITS} && git config user.signingKey ~/keys/ada && git config gpg.ssh.program signer"),
    );
    assert_eq!(world.read("../out/namespaces"), "git\ngit-dual-receipt\n");
}

#[test]
fn a_locked_key_is_an_error_that_uses_no_round() {
    let Some(world) = with_keys() else { return };
    world.script("../bin/ask", "sleep 600");
    world.set_env("SSH_ASKPASS", "ask");
    world.set_env("SSH_ASKPASS_REQUIRE", "force");
    world.agent("echo round >> \"$OUT/rounds\"; echo good > src/value");
    world.plan(&["scope: [src]"]);
    world.sh(&format!("{OWN_KEY} && ssh-keygen -q -p -P '' -N tulip-garden -f ~/keys/ada"));
    world.dual("run").expect(3).says("cannot sign the receipt").says("passphrase").says("ssh-add");
    world.sh("ssh-keygen -q -p -P tulip-garden -N '' -f ~/keys/ada && git dual run");
    assert_eq!(world.read("../out/rounds"), "round\n");
}

#[test]
fn neither_an_agent_nor_a_gate_can_read_the_key() {
    for level in ["namespace", PLAIN_FENCE] {
        let Some(world) = with_keys() else { return };
        if !world.use_guard(level) {
            continue;
        }
        let key = world.root.join("home/keys/ada");
        let is_hidden = format!("! grep -qs PRIVATE {} ~/keys/ada", key.display());
        world.policy("", &format!("hidden = '{is_hidden}'"));
        world.agent(&format!("if {is_hidden}; then echo good; else echo bad; fi > src/value"));
        seal(&world, "git config dual.signingKey '~/keys/ada.pub'");
        assert_eq!(signatures(&world, "start..dual/WP-1", 0), "good", "under {level}");
    }
}

#[test]
fn an_unsigned_receipt_is_refused() {
    let Some(world) = with_keys() else { return };
    seal(&world, "true");
    assert_eq!(signatures(&world, "start..dual/WP-1", 1), "missing");
}

#[test]
fn a_field_that_differs_from_what_was_signed_makes_a_bad_receipt() {
    let Some(world) = signed() else { return };
    edit_receipt(&world, "dual/WP-1", |receipt| receipt["reviewer"] = "Ben".into());
    assert_eq!(signatures(&world, "start..dual/WP-1", 1), "bad-receipt");
}

#[test]
fn a_changed_payload_is_refused() {
    let Some(world) = signed() else { return };
    edit_receipt(&world, "dual/WP-1", |receipt| {
        let mut statement: Value = serde_json::from_slice(&decoded(&receipt["envelope"]["payload"])).unwrap();
        statement["predicate"]["reviewer"] = "Ben".into();
        receipt["reviewer"] = "Ben".into();
        receipt["envelope"]["payload"] = BASE64.encode(statement.to_string()).into();
    });
    assert_eq!(signatures(&world, "start..dual/WP-1", 1), "untrusted");
}

#[test]
fn a_pull_request_cannot_add_its_own_signer() {
    let Some(world) = with_keys() else { return };
    world.sh("git switch -qc request");
    allow(&world, "eve");
    seal(&world, "git config dual.signingKey ~/keys/eve");
    assert_eq!(signatures(&world, "main..dual/WP-1", 1), "unsealed untrusted");
    assert_eq!(signatures(&world, "request..dual/WP-1", 0), "good");
}

#[test]
fn a_range_that_starts_without_signers_is_an_error() {
    let Some(world) = signed() else { return };
    world.dual("audit start~1..dual/WP-1 --require-signed").expect(2).says("has no .verify/allowed_signers");
}

#[test]
fn an_envelope_does_not_speak_for_another_tree() {
    let Some(world) = signed() else { return };
    world.sh("echo other > src/value && git commit -qam Other && git notes --ref=dual copy dual/WP-1 HEAD");
    assert_eq!(signatures(&world, "start..main", 1), "other-tree");
    edit_receipt(&world, "HEAD", |receipt| receipt["tree"] = world.sh("git rev-parse HEAD^{tree}").into());
    assert_eq!(signatures(&world, "start..main", 1), "bad-receipt");
}

#[test]
fn a_signed_tree_cannot_undo_later_work() {
    let Some(world) = signed() else { return };
    world.sh(&format!("{MOVE} && git read-tree -um dual/WP-1 && git commit -qm Back"));
    world.sh("git notes --ref=dual copy dual/WP-1 HEAD");
    assert_eq!(signatures(&world, "main~1..main", 1), "other-base");
}

#[test]
fn a_squash_needs_every_receipt_of_its_chain_signed() {
    let Some(world) = with_keys() else { return };
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"]);
    world.sh(&format!("{OWN_KEY} && git dual run && {MOVE} && {}", squash("dual/WP-2")));
    assert_eq!(signatures(&world, "main~1..main", 0), "good");
    edit_receipt(&world, "dual/WP-1", |receipt| drop(receipt.as_object_mut().unwrap().remove("envelope")));
    assert_eq!(signatures(&world, "main~1..main", 1), "missing");
}

#[test]
fn a_signed_rerun_does_not_make_up_for_an_unsigned_seal() {
    let Some(world) = with_keys() else { return };
    seal(&world, "true");
    world.sh(&format!("{MOVE} && {} && {OWN_KEY} && git dual audit main~1..main --rerun", squash("dual/WP-1")));
    assert_eq!(signatures(&world, "main~1..main", 1), "missing");
}

#[test]
fn a_covered_commit_cannot_undo_later_work_by_a_side_door() {
    let Some(world) = signed() else { return };
    world.sh(MOVE);
    world.sh("git tag f $(git commit-tree -p start -m F 'main^{tree}')");
    world.sh("git tag g $(git commit-tree -p f -m G 'dual/WP-1^{tree}') && git notes --ref=dual copy dual/WP-1 g");
    world.sh("git tag n $(git commit-tree -p main -p f -m N 'main^{tree}')");
    world.sh("git tag m $(git commit-tree -p g -p n -m M $(git merge-tree --write-tree g n))");
    assert_eq!(world.sh("git diff --name-only start m"), "src/value");
    world.dual("audit main..g --require-signed").expect(0);
    world.dual("audit main..m --require-signed").expect(1);
}

/// Audits the last commit in a clone that has only `main` and the receipts.
fn audit_in_a_clone(world: &World) -> Ran {
    world.sh("rm -rf ../mate && git clone -q --no-local --single-branch --no-tags . ../mate");
    world.try_sh("cd ../mate && git dual audit HEAD~1..HEAD --require-signed")
}

#[test]
fn a_clone_without_the_seal_tells_the_signed_place_from_another() {
    let Some(world) = with_keys() else { return };
    world.sh(OWN_KEY);
    with_twin_lines(&world);
    world.sh(EDIT_THE_TWIN);
    audit_in_a_clone(&world).expect(1).says("unsealed");
    world.sh(&squash("dual/WP-1"));
    audit_in_a_clone(&world).expect(0).says("signed by ada");
}

#[test]
fn a_clone_without_the_base_does_not_vouch_for_the_place() {
    let Some(world) = with_keys() else { return };
    world.sh(OWN_KEY);
    with_twin_lines(&world);
    world.sh(EDIT_THE_TWIN);
    world.sh("git reset -q $(git commit-tree -p $(git commit-tree -m Root 'HEAD~1^{tree}') -m Last 'HEAD^{tree}')");
    audit_in_a_clone(&world).expect(1).says("their place is unknown");
}

#[test]
fn a_rerun_runs_nothing_of_a_receipt_that_is_refused() {
    let Some(world) = with_keys() else { return };
    world.plan(&["scope: [src], checks: ['test -e README']"]);
    world.sh("git dual run --land");
    for change in ["true", "echo other > src/value && git commit -qa --amend --no-edit"] {
        world.sh(&format!("{change} && git notes --ref=dual show dual/WP-1 | git notes --ref=dual add -f -F - HEAD"));
        let runs_the_check =
            |flag| world.dual(&format!("audit start..HEAD --rerun {flag}")).stderr.contains("test -e README");
        assert_eq!([runs_the_check(""), runs_the_check("--require-signed")], [true, false], "after {change}");
    }
}
