//! A waiver follows what it is about, through a formatter, a move and a rebase.
