# A merge's comments are other people's, so both stand down for one.
- id: git-dual-slop
  name: git dual slop
  description: Rejects added comments that say nothing.
  entry: sh -c 'git rev-parse -q --verify MERGE_HEAD > /dev/null || git-dual slop --staged'
  language: rust
  pass_filenames: false
  stages: [pre-commit]
- id: git-dual-slop-system
  name: git dual slop
  description: The same, with a git-dual that is already installed. Without one it passes.
  entry: sh -c 'git rev-parse -q --verify MERGE_HEAD > /dev/null || ! command -v git-dual > /dev/null || git-dual slop --staged'
  language: system
  pass_filenames: false
  stages: [pre-commit]
