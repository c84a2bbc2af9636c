name: agentjail
description: Run a step in a sandbox that reaches only the hosts you allow, and log every connection.
branding:
  icon: lock
  color: gray-dark

inputs:
  run:
    description: The bash script to run in the box.
    required: true
  allow:
    description: Egress rules, one a line or separated by commas.
    default: ''
  policy:
    description: More policy, as the lines of a policy file, such as "env = NODE_ENV".
    default: ''
  fail-on-deny:
    description: Fail the step if anything was refused.
    default: 'true'
  working-directory:
    description: Where the script starts.
    default: .

outputs:
  log:
    description: The path of the run's log, in JSON Lines.
    value: ${{ steps.box.outputs.log }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/ci/action-install"'
    - id: box
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_FAIL_ON_DENY: ${{ inputs.fail-on-deny }}
      run: '"$GITHUB_ACTION_PATH/packaging/ci/action-run"'
