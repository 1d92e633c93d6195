//! What surrounds a worktree is not the agent's fault.
