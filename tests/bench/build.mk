# See docs/performance.md. BENCH='start relay' takes only those figures.
bench: | $(AFTER_DEPS)
	@$(MAKE) -s all
	@tests/bench/run $(BENCH)

.PHONY: bench
