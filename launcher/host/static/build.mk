# SPDX-License-Identifier: MIT
# STATIC=yes links every program statically, with glibc. A call of each function below then goes to
# __wrap_NAME in this folder, where what would differ from a dynamic build is made good.
STATIC_WRAPS = getaddrinfo getgrgid getpwnam getpwuid initgroups newlocale __libc_dlopen_mode

ifeq ($(STATIC),yes)
override PKG_CONFIG += --static
ALL_LDFLAGS += -static-pie $(STATIC_WRAPS:%=-Wl,--wrap=%)
# The libraries call those functions too, and so does glibc itself.
override LDLIBS += -Wl,--start-group $(O)/libbase.a -lc -Wl,--end-group

# Any other function that asks the name service would see only /etc and DNS.
NAME_SERVICE_CALLS = get(pw|gr|sp)(nam|uid|gid|ent)|getgrouplist|initgroups|getlogin|gethostby.*|getnameinfo|wordexp
install: lint-static-calls
lint-static-calls: all
	@! find $(O)/obj -name '*.o' ! -path '*/obj/tests/*' -exec nm -Au {} + | grep -E ' ($(NAME_SERVICE_CALLS))(_r)?$$' | \
		grep -v $(STATIC_WRAPS:%=-e ' %$$') || { echo 'launcher/host/static/ must wrap these calls' >&2; false; }

.PHONY: lint-static-calls
endif
