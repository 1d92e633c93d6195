//! Random edits, with git's own pass over every file as the oracle.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::git::diff::{RAW, parse_raw};
use crate::git::{Git, Repo, git_program};
use crate::worktree::Pool;

const NAMES: &[&str] = &["a", "b", ":c", "junk", "target", "x.egg-info", "node_modules"];

fn edit(root: &Path, random: &mut fastrand::Rng) {
    let path: PathBuf =
        (0..random.usize(1..4)).map(|_| NAMES[random.usize(..NAMES.len()).min(random.usize(..NAMES.len()))]).collect();
    let file = root.join(path);
    if file.ancestors().skip(1).any(Path::is_symlink) {
        return;
    }
    // An edit that the files do not allow, such as one below a file, is simply left out.
    let _ = match random.u8(..12) {
        0 | 1 => files::remove(&file).ok(),
        2 => files::remove(&file).ok().and_then(|()| symlink("../a", &file).ok()),
        3 => std::fs::create_dir_all(&file).ok(),
        4 if !file.is_symlink() => std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).ok(),
        5 => std::fs::write(root.join(".gitignore"), ["junk", "b", "", "a/a"][random.usize(..4)]).ok(),
        6 if !file.is_symlink() => file.metadata().and_then(|data| data.modified()).ok().and_then(|time| {
            std::fs::write(&file, [random.alphabetic() as u8]).ok()?;
            std::fs::File::open(&file).ok()?.set_modified(time).ok()
        }),
        _ => files::write(&file, [random.alphabetic() as u8]).ok(),
    };
}

#[test]
fn it_agrees_with_git_after_any_edits() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    Git::new(&git_program().unwrap(), &home).args(["init", "-q", "--bare", "repo"]).run().unwrap();
    let repo = Repo::discover(&home.join("repo")).unwrap();
    let keep = ["/target", "node_modules", "*.egg-info"].map(String::from);
    let pool = Pool { repo: &repo, root: home.join("pool"), home: &home, keep: &keep, private: keep.to_vec() };
    let oracle = |path: &Path| {
        files::remove(&home.join("index")).unwrap();
        Worktree::new(&repo, path, home.join("index"), &keep).unwrap()
    };

    let mut trees = vec![repo.empty_tree().unwrap()];
    let head = repo.record_commit(&trees[0], None, "Start").unwrap();
    let mut pooled = pool.claim("test").unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut quick = [0; 2];
    for round in 0..60 {
        let base = trees[trees.len() - 1 - random.usize(..trees.len().min(4))].clone();
        let is_scanned = round > 0 && random.bool() && pooled.snapshot(&trees[trees.len() - 1]).is_ok();
        if pooled.reset_quickly(&base, &keep, is_scanned).is_some() {
            quick[0] += 1;
        } else {
            pooled.reset(&pool, &head, &base, false).unwrap();
        }
        let checker = oracle(&pooled.path);
        assert_eq!(checker.snapshot(&base).unwrap(), base, "round {round}");
        assert_eq!(checker.cleaning(&keep).args(["--dry-run", "--no-quiet"]).text().unwrap(), "", "round {round}");

        for _ in 0..random.usize(..3) {
            (0..random.usize(..8)).for_each(|_| edit(&pooled.path, &mut random));
            let tree = pooled
                .record_quickly(&base, true)
                .inspect(|_| quick[1] += 1)
                .unwrap_or_else(|| pooled.snapshot(&base).unwrap());
            assert_eq!(tree, oracle(&pooled.path).snapshot(&base).unwrap(), "round {round}");
            let by_git = repo.git().args(["diff-tree", "-r"]).args(RAW).args([&base, &tree]).fields().unwrap();
            assert_eq!(repo.changes(&base, &tree).unwrap(), parse_raw(&by_git), "round {round}");
            trees.push(tree);
        }
        (0..random.usize(..3)).for_each(|_| edit(&pooled.path, &mut random));
    }
    assert!(quick.iter().all(|count| *count > 30), "the quick way was hardly taken: {quick:?}");
}
