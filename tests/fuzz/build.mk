# SPDX-License-Identifier: MIT
# One libFuzzer program for each fuzz_*.c, in a build tree of its own. See README.md.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_TREE = $(O)/fuzz
FUZZ_FLAGS = -O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all

# A target that defines __wrap_NAME stands in for NAME.
fuzz_wraps = $(addprefix -Wl$(comma)--wrap=,$(sort $(shell grep -oh '__wrap_[A-Za-z0-9_]*' $(1) | cut -c8-)))

$(O)/fuzz_%: $(O)/obj/tests/fuzz/fuzz_%.o $(O)/obj/tests/fuzz/fuzz.o $(O)/libinspector.a \
		$(O)/libgateway.a $(O)/liboci.a $(O)/libregistry.a $(O)/libscanner.a $(LAUNCHER_ARCHIVES)
	$(call link,$(LAUNCHER_PACKAGES) $(INSPECTOR_PACKAGES) libseccomp expat) -pthread -fsanitize=fuzzer \
		$(call fuzz_wraps,tests/fuzz/fuzz.c tests/fuzz/fuzz_$*.c)
$(O)/fuzz_hook_messages: $(O)/obj/bpf/loader/session.o

fuzzers:
	@$(MAKE) -s O=$(FUZZ_TREE) CC=$(FUZZ_CC) CPPFLAGS=-U_FORTIFY_SOURCE CFLAGS='$(FUZZ_FLAGS)' \
		LDFLAGS= $(FUZZ:%=$(FUZZ_TREE)/fuzz_%)

fuzz: fuzzers
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(FUZZ_TREE) $(FUZZ)

check-fuzz: fuzzers
	@tests/fuzz/run $(FUZZ_TREE) $(FUZZ)

.PHONY: fuzzers fuzz check-fuzz
