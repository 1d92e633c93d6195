description: Split a large change into a stack of small pull requests that can each be reviewed alone.
nodes:
  - id: cut
    title: Plan the stack
    goal: The report cuts the change that the user describes into groundwork, the core, and the switch to it.
    scope: read-only
    done_when: [Each layer leaves the tests passing]
  - id: groundwork
    title: Prepare
    goal: The code is ready for the change that the user describes, and behaves as before.
    done_when: [No existing test has changed]
  - id: core
    title: Add the core
    goal: The new behaviour that the user describes exists and is tested, and nothing uses it yet.
    done_when: [It has tests of its own]
  - id: switch
    title: Switch over
    goal: The callers use the new behaviour that the user describes, and what it replaces is gone.
    done_when: [No dead code is left, The docs are true]
edges:
  - {from: cut, to: groundwork}
  - {from: cut, to: core}
  - {from: cut, to: switch}
  - {from: groundwork, to: core}
  - {from: core, to: switch}
