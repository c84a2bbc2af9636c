# SPDX-License-Identifier: MIT
demo: all
	@tests/integration/demo

check: all
	@status=0; for part in unit integration; do $(MAKE) -s check-$$part || status=1; done; exit $$status

check-integration: all
	@tests/integration/run --with='$(WITH)' $(TESTS)

check-gvisor:
	@$(MAKE) -s check-integration WITH='--tier gvisor'

# Strikes at every system call, where `check` takes a sample.
check-faults:
	@AGENTJAIL_TEST_SCALE=1 $(MAKE) -s check-integration TESTS='faults injection undo_faults'

SANITIZE = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
check-sanitize:
	@AGENTJAIL_TEST_SANITIZED=1 AGENTJAIL_TEST_SLOWDOWN=3 \
		$(MAKE) -s check O=$(O)/sanitize CPPFLAGS=-U_FORTIFY_SOURCE CFLAGS='$(SANITIZE)' \
		LDLIBS=tests/sanitizers.c

# Each file has a stamp, which is made when it passes. FILES=... lints only those.
UNTRACKED = $(shell git ls-files --others --exclude-standard 2>/dev/null)
FILES = $(SOURCES) $(UNTRACKED)
SINCE = @{upstream}
CHANGED = $(shell git diff --name-only --diff-filter=d --merge-base '$(SINCE)' -- || echo $(SOURCES)) $(UNTRACKED)
with_interpreter = $(shell awk '/^.!.*$(1)/ { print FILENAME } { nextfile }' $(FILES) </dev/null)
stamps = $(patsubst %,$(O)/lint/%.$(1),$(2))

LINT_PYTHON = $(sort $(filter %.py,$(FILES)) $(call with_interpreter,python))
LINT_TYPED = $(foreach file,$(LINT_PYTHON),$(if $(filter test_%,$(notdir $(file))),,$(file)))
LINT_STAMPS = $(call stamps,format,$(filter %.c %.h,$(FILES))) \
	$(call stamps,shellcheck,$(call with_interpreter,[\/ ](ba)?sh)) \
	$(call stamps,pyflakes,$(LINT_PYTHON)) \
	$(call stamps,mypy,$(LINT_TYPED)) \
	$(call stamps,mandoc,$(filter $(MANPAGES),$(FILES))) \
	$(call stamps,tidy,$(filter %.c,$(FILES)))

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
PYFLAKES ?= $(firstword $(shell command -v pyflakes3) pyflakes)
TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(ALL_CPPFLAGS) -std=gnu17 -O1 $(WARNINGS))
# How many states the analyzer explores in each function; this is its default.
TIDY_NODES = 225000
passed = mkdir -p $(@D) && touch $@

lint:
	@$(MAKE) -sk lint-files

lint-changed:
	@$(MAKE) -sk lint-files FILES='$(CHANGED)'

ifeq ($(MAKECMDGOALS),lint-files)
lint-files: $(LINT_STAMPS) lint-host-paths lint-includes
endif

lint-includes:
	@scripts/check-includes

lint-host-paths:
	@scripts/lint-host-paths

# Prose, formats with no comments, and what debian/copyright covers.
NO_LICENSE_LINE = %.md %.json LICENSE %NOTICE CHANGELOG .gitignore packaging/debian/%
lint-files: lint-licenses
lint-licenses:
	@grep -L '^[^ ]\{1,3\} SPDX-License-Identifier: MIT' Makefile $(filter-out $(NO_LICENSE_LINE),$(FILES)) | \
		{ ! sed 's/$$/: start it with the comment "SPDX-License-Identifier: MIT"/' | grep .; }
.PHONY: lint-licenses

format:
	@printf '%s\n' $(filter %.c %.h,$(CHANGED)) | xargs -r $(CLANG_FORMAT) -i

$(O)/lint/%.format: % .clang-format
	$(CLANG_FORMAT) --dry-run -Werror $< && $(passed)

# clang-tidy counts the warnings that it suppressed in system headers, so it speaks only on failure.
$(O)/lint/%.tidy: % .clang-tidy $(O)/gen/config.h
	mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) -MM -MG -MP -MT $@ -MF $@.d $<
	$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) \
		> $@ 2>&1 || { cat $@; false; }

$(O)/lint/%.shellcheck: %
	shellcheck $< && $(passed)

$(O)/lint/%.pyflakes: %
	$(PYFLAKES) $< && $(passed)

$(O)/lint/%.mypy: % $(wildcard tests/integration/lab/*.py)
	MYPYPATH=tests/integration mypy --disallow-untyped-defs --warn-unused-ignores --no-error-summary \
		--follow-imports=silent --scripts-are-modules --cache-dir=$(O)/lint/mypy $< && $(passed)

$(O)/lint/%.mandoc: %
	mandoc -T lint -W style $< | { ! grep -v 'referenced manual not found'; } && $(passed)

.PHONY: demo check check-integration check-gvisor check-faults check-sanitize
sizes:
	@scripts/sizes

.PHONY: sizes lint lint-changed lint-files lint-host-paths lint-includes format
-include $(shell find $(O)/lint -name '*.d' 2>/dev/null)
