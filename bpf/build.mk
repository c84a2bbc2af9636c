# SPDX-License-Identifier: MIT
# BPF=no builds without the connect hook, and so without clang and libbpf.
BPF ?= yes
BPF_CC ?= clang

HOOK_LIB = $(O)/libhook.a
LAUNCHER_PARTS += $(HOOK_LIB)

ifeq ($(BPF),no)
$(HOOK_LIB): $(call objects,bpf/absent.c)
else
$(HOOK_LIB): $(call objects,bpf/hook.c bpf/ring.c)
HELPERS += $(LIBEXEC)/agentjail-bpfd
install: install-units
endif

# Changing BPF between builds must remake the archive, however old its objects are.
$(O)/obj/bpf/absent.o $(O)/obj/bpf/hook.o: $(O)/gen/bpf-setting
$(O)/gen/bpf-setting: FORCE
	@mkdir -p $(@D)
	@echo '$(BPF)' | cmp -s - $@ || echo '$(BPF)' > $@

# The object is the same for every little-endian target, so the build machine's headers serve.
# libbpf reads the maps' definitions from the type information that -g adds.
BPF_FLAGS = -target bpfel -std=gnu17 -O2 -g -Ilauncher -ffreestanding -ffile-prefix-map=$(CURDIR)=. \
	-Wall -Wextra $(if $(WERROR),-Werror) $(shell $(PKG_CONFIG) --cflags libbpf) \
	-idirafter /usr/include/$(shell $(CC_FOR_BUILD) -print-multiarch 2>/dev/null)

$(O)/gen/connect.bpf.o: bpf/connect.bpf.c bpf/maps.h launcher/base/wire.h
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -c -o $@ $<

$(O)/gen/program_object.c: $(O)/gen/connect.bpf.o
	{ echo '#include <stddef.h>' && \
		echo '_Alignas(8) const unsigned char program_object[] = {' && \
		od -An -v -tx1 $< | sed 's/ \(..\)/0x\1,/g' && \
		echo '};' && \
		echo 'const size_t program_object_size = sizeof(program_object);'; } > $@

$(LIBEXEC)/agentjail-bpfd: $(call objects,bpf/loader/*.c) $(O)/obj/$(O)/gen/program_object.o \
		$(O)/libbase.a
	$(call link,libbpf)

install-units:
	$(INSTALL) -Dm644 -t '$(DESTDIR)$(SYSTEMD_UNIT_DIR)' bpf/agentjail-bpfd.socket
	sed 's|@LIBEXECDIR@|$(LIBEXECDIR)|' bpf/agentjail-bpfd.service.in \
		> '$(DESTDIR)$(SYSTEMD_UNIT_DIR)/agentjail-bpfd.service'
	chmod 644 '$(DESTDIR)$(SYSTEMD_UNIT_DIR)/agentjail-bpfd.service'

.PHONY: install-units
