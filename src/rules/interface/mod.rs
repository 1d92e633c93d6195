//! What a change does to the public face of a file, and whether it changes code at all.
//!
//! A signature is shown to readers who may not see the code, so it never holds a body, a value or a comment.

mod declarations;
mod signature;
mod substance;
#[cfg(test)]
mod tests;

use self::declarations::Public;
pub use self::substance::changes_code;
use super::{FileChange, tamper};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declaration {
    /// In the new file, or in the old one if the declaration is removed.
    pub line: usize,
    /// The signature on one line, after its owner if it has one.
    pub text: String,
    pub is_removed: bool,
}

/// The public declarations that are added or altered, in their new form, and then those that are removed.
pub fn changed(file: &FileChange) -> Vec<Declaration> {
    if tamper::is_test_path(&file.path) {
        return Vec::new();
    }
    let [mut old, mut new] = [&file.old, &file.new].map(|side| side.as_ref().map(declarations::of).unwrap_or_default());
    new.retain(|public| !take(&mut old, |earlier| earlier.shape == public.shape));
    for altered in &new {
        take(&mut old, |earlier| earlier.name == altered.name);
    }
    let declare = |public: Public, is_removed| Declaration { line: public.line, text: public.text, is_removed };
    let removed = old.into_iter().map(|public| declare(public, true));
    new.into_iter().map(|public| declare(public, false)).chain(removed).collect()
}

fn take(list: &mut Vec<Public>, is_wanted: impl Fn(&Public) -> bool) -> bool {
    list.iter().position(is_wanted).map(|index| list.remove(index)).is_some()
}
