request: Our URLs have commas, exclamation marks and the like in them. Get rid of those.
packages:
  - title: Drop punctuation from slugs
    goal: slug "Hello, World!" prints hello-world.
    scope: [slug.sh, tests]
    done_when:
      - A slug holds no punctuation but dashes
      - Digits are kept as before
