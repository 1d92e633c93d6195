description: Fix a bug, crash or regression at its cause.
nodes:
  - id: cause
    title: Find the cause
    goal: The report says how to reproduce the bug that the user describes, and which lines cause it.
    scope: read-only
    done_when: [The cause is shown by a path and a line, Other callers with the same fault are listed]
  - id: fix
    title: Fix
    goal: The bug that the user describes is gone, and a test keeps it from coming back.
    done_when: [A new test fails without the fix and passes with it, The fix is at the cause, Nothing else changes]
edges:
  - {from: cause, to: fix}
