//! Turborepo and Nx share caches and daemons between the worktrees of a repository. Here each run has its own.

use std::path::Path;

use super::environment::AgentAccess;
use crate::sys::process::{Env, set};

/// `scratch` is a folder that goes with the guard.
pub fn environment(scratch: &Path, access: &AgentAccess) -> Env {
    let mut env = vec![
        set("TURBO_CACHE_DIR", scratch.join("turbo")),
        set("TURBO_DAEMON", "false"),
        set("NX_CACHE_DIRECTORY", scratch.join("nx/cache")),
        set("NX_WORKSPACE_DATA_DIRECTORY", scratch.join("nx/data")),
        set("NX_DAEMON", "false"),
    ];
    // A flag or a remote cache can still lead elsewhere, and a task's declared inputs need not be all that it reads.
    if !matches!(access, AgentAccess::Agent { .. }) {
        env.extend([set("TURBO_FORCE", "true"), set("NX_SKIP_NX_CACHE", "true")]);
        // The lines of one task would otherwise cut another's failure off from its message.
        env.push(set("TURBO_LOG_ORDER", "grouped"));
        // Turborepo refuses to be told both.
        env.push(("TURBO_CACHE".into(), None));
    }
    env
}
