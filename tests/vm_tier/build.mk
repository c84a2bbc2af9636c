# SPDX-License-Identifier: MIT
# --tier vm, under emulation. CI runs the first goal.
check-vm-tier: all
	@tests/vm_tier/run core

check-vm-tier-all: all
	@tests/vm_tier/run $(TESTS)

.PHONY: check-vm-tier check-vm-tier-all
