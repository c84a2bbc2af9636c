# SPDX-License-Identifier: MIT
# Publishes a release for each tag vVERSION. See docs/release.md.
name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    outputs:
      snapshot: ${{ steps.build.outputs.snapshot }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag against the Makefile
        run: grep -xF "VERSION = ${GITHUB_REF_NAME#v}" Makefile
      - id: build
        name: Build twice, and compare
        run: |
          git config --global --add safe.directory "$PWD"
          DEBIAN_SNAPSHOT=$(date -u -d yesterday +%Y%m%dT000000Z)
          export DEBIAN_SNAPSHOT
          echo "snapshot=$DEBIAN_SNAPSHOT" >>"$GITHUB_OUTPUT"
          make deps check-reproducible
      - uses: actions/upload-artifact@v4
        with:
          name: release
          if-no-files-found: error
          path: |
            build/release/agentjail-*
            build/release/SHA256SUMS

  test:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: ${{ runner.temp }}/release
      - name: Install the tarball with the action, and start a box
        uses: ./
        with:
          download-url: file://${{ runner.temp }}/release
          run: test -e /run/agentjail/README
      - name: Run the core tests against it
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          AGENTJAIL_BIN=agentjail make deps check-core

  publish:
    needs: [build, test]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      GH_TOKEN: ${{ github.token }}
      SNAPSHOT: ${{ needs.build.outputs.snapshot }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: sha256sum --check --strict SHA256SUMS
      - uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: SHA256SUMS
      - name: Push the image
        run: |
          podman login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          podman manifest create release
          for image in agentjail-*-image-*.tar; do podman manifest add release "oci-archive:$image"; done
          podman manifest push --all release "docker://ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
      - name: Publish the files
        run: >
          gh release create "$GITHUB_REF_NAME" agentjail-* SHA256SUMS --repo "$GITHUB_REPOSITORY" --verify-tag
          --notes "See CHANGELOG. To reproduce, on Debian 12: DEBIAN_SNAPSHOT=$SNAPSHOT make deps release"
