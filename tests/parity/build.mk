# SPDX-License-Identifier: MIT
# Real tools, outside a box and inside one. They are too slow for CI.
check-parity: all
	@tests/parity/run --with='$(WITH)' $(TESTS)

.PHONY: check-parity
