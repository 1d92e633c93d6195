description: Write release notes or a changelog for a new version, from the commits since the last one.
nodes:
  - id: gather
    title: Gather the changes
    goal: The report lists what has changed for users since the last release, each with its commit.
    scope: read-only
    done_when: [Changes that break something are marked, Changes that no user sees are left out]
  - id: write
    title: Write the notes
    goal: The project's changelog has an entry for the coming release, in the style of the earlier ones.
    scope: ["CHANGE*", "NEWS*", "RELEASE*", docs]
    done_when: [Each breaking change says how to upgrade, Each line rests on a commit]
edges:
  - {from: gather, to: write}
