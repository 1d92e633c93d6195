//! The comment check beside pre-commit, lefthook and husky.
