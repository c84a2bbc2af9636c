# SPDX-License-Identifier: MIT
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
  profile:
    description: An agent's profile, such as claude.
    default: ''
  secrets:
    description: NAME@HOST, one a line. The value comes from the step's env, and an empty one is skipped.
    default: ''
  audit:
    description: Refuse nothing that a rule could allow, and show the rules that were missing.
    default: ''
  fail-on-guard:
    description: Fail the step if a held, protected or watched path changed.
    default: ''
  fail-on-deny:
    description: Fail the step if anything was refused.
    default: 'true'
  working-directory:
    description: Where the script starts.
    default: .
  sha256:
    description: The checksum of the release's tarball, or one for each architecture. The default is in the release's SHA256SUMS.
    default: ''
  download-url:
    description: A folder that has the release's files. The default is the release in the action's own repository.
    default: ''

outputs:
  log:
    description: The path of the run's log, in JSON Lines.
    value: ${{ steps.box.outputs.log }}
  values:
    description: What the script wrote to GITHUB_OUTPUT, as a JSON object.
    value: ${{ steps.box.outputs.values }}

runs:
  using: composite
  steps:
    - shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_SHA256: ${{ inputs.sha256 }}
      run: '"$GITHUB_ACTION_PATH/packaging/ci/action-install"'
    - id: box
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_AUDIT: ${{ inputs.audit }}
        INPUT_FAIL_ON_GUARD: ${{ inputs.fail-on-guard }}
        INPUT_VARIABLES: ${{ toJSON(env) }}
        INPUT_FAIL_ON_DENY: ${{ inputs.fail-on-deny }}
      run: exec "$GITHUB_ACTION_PATH/packaging/ci/action-run"
