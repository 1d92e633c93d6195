//! TODO

mod lane;

pub use self::lane::Lane;
