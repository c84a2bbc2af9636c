# SPDX-License-Identifier: MIT
# The recipes of docs/containers.md, under podman and a Kubernetes API server. Not in CI.
check-containers: all
	@tests/containers/run $(TESTS)

.PHONY: check-containers
