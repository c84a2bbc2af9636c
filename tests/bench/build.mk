# SPDX-License-Identifier: MIT
# See docs/performance.md. BENCH='start relay' takes only those figures.
bench: all
	@tests/bench/run $(BENCH)

.PHONY: bench
