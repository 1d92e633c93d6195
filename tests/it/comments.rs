//! Comments in an agent's work cost no round.
