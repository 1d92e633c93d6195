- id: git-dual-slop
  name: git dual slop
  description: Rejects added comments that say nothing.
  entry: git-dual slop --staged
  language: rust
  pass_filenames: false
  stages: [pre-commit]
- id: git-dual-slop-system
  name: git dual slop
  description: The same, with a git-dual that is already installed.
  entry: git-dual slop --staged
  language: system
  pass_filenames: false
  stages: [pre-commit]
