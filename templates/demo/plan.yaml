request: Our URLs have commas and exclamation marks in them. Get rid of those.
packages:
  - title: Drop punctuation from slugs
    goal: slug "Hello, World!" prints hello-world.
    scope: [slug.sh, test.sh]
    done_when: [A test covers punctuation]
