name: git dual
description: Runs `git dual check` and `git dual audit` on the commits of a pull request.

inputs:
  allow-unsealed:
    description: Let commits pass that do not claim to be seals, such as people's own.
    default: "false"
  require-signed:
    description: Accept only receipts that are signed by one of the target branch's allowed signers.
    default: "false"

runs:
  using: composite
  steps:
    - id: sources
      name: Look for git-dual
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" look

    - name: Restore an earlier build
      if: steps.sources.outputs.digest != ''
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/git-dual
        key: git-dual-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}

    - name: Install git-dual
      if: steps.sources.outputs.digest != ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" build

    - name: Check and audit the pull request
      shell: bash
      env:
        TARGET_BRANCH: ${{ github.event.pull_request.base.ref }}
        TARGET_URL: ${{ github.event.pull_request.base.repo.clone_url }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        HEAD_URL: ${{ github.event.pull_request.head.repo.clone_url }}
        ALLOW_UNSEALED: ${{ inputs.allow-unsealed }}
        REQUIRE_SIGNED: ${{ inputs.require-signed }}
      run: bash "$GITHUB_ACTION_PATH/action/judge.sh"
