# SPDX-License-Identifier: MIT
# The tests on a stock Debian system, in QEMU. See docs/limits.md.
check-vm:
	@tests/vm/run $(TESTS)

.PHONY: check-vm
