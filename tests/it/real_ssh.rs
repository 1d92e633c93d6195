//! The ssh recipe of `docs/how-to/use-other-machines.md`, as it is written there, against a real sshd on loopback.
//! `.ci/real-ssh` runs these.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Child;

use crate::remote_faults::{assert_sealed_in_one_round, kill, plan_slow_work};
use crate::remote_setup::assert_nothing_is_left;
use crate::world::{Ran, World, wait_until};

const PAGE: &str = include_str!("../../docs/how-to/use-other-machines.md");

/// Every host's name leads to one sshd, whose one user has a home of its own.
struct Network {
    sshd: Child,
    world: World,
}

impl Network {
    /// Run by root, sshd wants a user and a folder of the system's.
    fn start() -> Self {
        let tools = std::env::var("GIT_DUAL_TEST_SSH").expect("run .ci/real-ssh");
        let world = World::unprivileged();
        let root = world.root.display();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        world.sh(&format!(
            "mkdir ../ssh ../worker && cd ../ssh && \
             for key in host user; do {tools}/bin/ssh-keygen -q -t ed25519 -N '' -f $key; done && \
             echo \"hosts $(cat host.pub)\" > known_hosts && \
             echo \"worker:x:$(id -u):$(id -g)::{root}/worker:/bin/sh\" > passwd && echo \"worker:x:$(id -g):\" > group"
        ));
        world.write(
            "../ssh/sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {root}/ssh/host\nAuthorizedKeysFile {root}/ssh/user.pub\n\
                 StrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                 SetEnv PATH={root}/bin:/usr/bin:/bin OUT={root}/out TMPDIR={root}/tmp GIT_CONFIG_NOSYSTEM=1 \
                 GIT_DUAL_WORKER=build1\n"
            ),
        );
        world.write(
            "../ssh/config",
            format!(
                "HostName 127.0.0.1\nPort {port}\nUser worker\nHostKeyAlias hosts\nIdentityFile {root}/ssh/user\n\
                 IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {root}/ssh/known_hosts\n"
            ),
        );
        // ssh takes its settings and `~` from the account's real home, whatever `HOME` says.
        let note = "case \"$*\" in *'dual job'*) echo $$ > \"$OUT/session\"; esac";
        world
            .script("../bin/ssh", &format!("{note}\nexec {tools}/bin/ssh -F {root}/ssh/config -S \"$HOME/%n\" \"$@\""));
        let library = Path::new(&tools).join("lib/libnss_wrapper.so");
        let sshd = world
            .command(&format!(
                "cd ../ssh; LD_PRELOAD={library:?} NSS_WRAPPER_PASSWD=$PWD/passwd NSS_WRAPPER_GROUP=$PWD/group \
             exec {tools}/bin/sshd -D -f $PWD/sshd_config -E $PWD/log"
            ))
            .spawn()
            .unwrap();
        let network = Self { sshd, world };
        wait_until("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        network.follow_the_recipe();
        network
    }

    fn follow_the_recipe(&self) {
        let world = &self.world;
        world.write("../ssh/config", world.read("../ssh/config") + first_block_of("Share ssh connections"));
        world.sh(first_block_of("Make the exchange"));
        world.sh("ln -s worker/exchange.git '../the exchange.git'");
        world.write(
            ".dual-brain/config.toml",
            world.read(".dual-brain/config.toml") + first_block_of("Name the runner"),
        );
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.world.try_sh("ssh -O exit hub; HOME=$PWD/../worker ssh -O exit hub");
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

/// `step` is a heading of the guide, without its number.
fn first_block_of(step: &str) -> &'static str {
    let text = PAGE.split_once(&format!(". {step}\n")).unwrap().1;
    let fenced = text.split("```").nth(1).unwrap();
    fenced.split_once('\n').unwrap().1
}

#[test]
#[ignore = "needs the tools of .ci/real-ssh"]
fn real_ssh_passes_the_doctor() {
    let network = Network::start();
    network.world.dual("doctor").expect(0).says("`runner` reached build1 in");
    assert_nothing_is_left(&network.world);
}

#[test]
#[ignore = "needs the tools of .ci/real-ssh"]
fn real_ssh_takes_an_exchange_whose_path_has_spaces_and_quotes() {
    let Network { world, .. } = &Network::start();
    world.sh("mv ../worker/exchange.git \"../worker/ada's exchange.git\"");
    world.write(
        ".dual-brain/config.toml",
        world.read(".dual-brain/config.toml").replace(":exchange", ":ada's exchange"),
    );
    world.dual("doctor").expect(0).says("`runner` reached build1 in");
}

#[test]
#[ignore = "needs the tools of .ci/real-ssh"]
fn real_ssh_seals_a_package() {
    let Network { world, .. } = &Network::start();
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0).says("runs on build1");
    assert_sealed_in_one_round(world);
}

#[test]
#[ignore = "needs the tools of .ci/real-ssh"]
fn real_ssh_stops_the_agent_of_a_killed_session_and_goes_on() {
    let Network { world, .. } = &Network::start();
    plan_slow_work(world);
    let run = world.start("run");
    world.wait_for("agent");
    world.write("../out/first", world.read("../out/agent"));
    kill(world, "session");
    wait_until("the agent's end", || !world.is_running("first"));
    world.write("../out/go", "");
    Ran::from(run.wait_with_output().unwrap()).expect(0);
    assert_sealed_in_one_round(world);
}
