# SPDX-License-Identifier: MIT
# The binary release. See docs/release.md.
ARCHES ?= x86_64 aarch64
RELEASE = $(O)/release
release_tarball = $(RELEASE)/$(DIST)-linux-$(1).tar.gz
release_image = $(RELEASE)/$(DIST)-image-$(1).tar
RELEASE_FILES = $(foreach arch,$(ARCHES),$(call release_tarball,$(arch)) $(call release_image,$(arch)))
RELEASE_ENVIRONMENT = VERSION=$(VERSION) HOMEPAGE='$(HOMEPAGE)' SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH)

release: $(RELEASE_FILES) dist
	cp $(TARBALL) $(RELEASE)
	cd $(RELEASE) && sha256sum $(notdir $(RELEASE_FILES) $(TARBALL)) > SHA256SUMS
	@cat $(RELEASE)/SHA256SUMS

$(call release_tarball,%): FORCE
	$(RELEASE_ENVIRONMENT) packaging/release/make-tarball $* $(RELEASE)/$* $@

$(call release_image,%): $(call release_tarball,%)
	$(RELEASE_ENVIRONMENT) packaging/release/make-image $* $< $@

# The checks of `make release`, which are too slow for CI. See docs/release.md.
check-release: $(call release_tarball,x86_64) $(call release_image,x86_64)
	@tests/release/run-x86_64 $^ $(TESTS)

check-arm64: $(call release_tarball,aarch64)
	@tests/release/run-arm64 $< $(or $(TESTS),$(CORE_TESTS))

check-reproducible: release
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) tests/release/rebuild $(RELEASE) $(notdir $(TARBALL)) '$(ARCHES)'

.PHONY: release check-release check-arm64 check-reproducible
