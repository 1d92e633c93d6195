//! Second minds: `think`, `second-opinion` and `apply-critique`. What they say is a hypothesis, for the gates and the user to judge.

pub mod critique;
mod effect;
mod intake;
pub mod opinion;
mod scratch;
pub mod think;
mod thought;
