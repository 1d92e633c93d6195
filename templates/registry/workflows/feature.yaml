description: Build a new feature, with its tests and docs.
nodes:
  - id: design
    title: Design
    goal: The report gives the interface of the feature that the user describes, the code that it touches, and its corner cases.
    scope: read-only
    done_when: [Existing code that can be reused is named, Each corner case has an expected result]
  - id: build
    title: Build
    goal: The feature that the user describes works as it was designed.
    done_when: [Tests cover the usual case and each corner case, Bad input gets a clear error]
  - id: document
    title: Document
    goal: The project's docs say how to use the feature that the user describes.
    scope: ["**/*.md", "**/*.rst", docs]
    done_when: [Each example was run, What the feature made untrue is rewritten]
edges:
  - {from: design, to: build}
  - {from: build, to: document}
