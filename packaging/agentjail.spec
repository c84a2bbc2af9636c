# SPDX-License-Identifier: MIT
Name:           agentjail
Version:        0.2.0
Release:        1%{?dist}
Summary:        Sandbox for coding agents, with an egress allowlist
License:        MIT
URL:            @HOMEPAGE@
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

%bcond_without check
# Fedora does not package Criterion, which the unit tests need. With it: rpmbuild --with criterion
%bcond_with criterion

BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  glibc-static
BuildRequires:  make
BuildRequires:  pkgconfig(expat)
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libnghttp2)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(openssl)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  systemd-rpm-macros
%if %{with check}
BuildRequires:  bind-utils ca-certificates curl git-core iproute openssl procps-ng python3 util-linux
%endif
%if %{with criterion}
BuildRequires:  pkgconfig(criterion)
%endif
Recommends:     ca-certificates
Recommends:     git-core
Suggests:       %{name}-bpfd

%description
agentjail runs a command so that it can write only its project, sees none of
the user's home, cannot change agent or git configuration, and reaches only
the hosts that are allowed. Every connection is logged. It needs no setuid bit
and no daemon.

%package bpfd
Summary:        Connect hook for agentjail, in eBPF
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description bpfd
A second layer for agentjail: a cgroup hook that enforces the same allowlist in
the kernel and names the process behind each refusal. Ordinary users get it
through a socket-activated helper.

%global folders %{shrink:PREFIX=%{_prefix} BINDIR=%{_bindir} LIBEXECDIR=%{_libexecdir}
    DATADIR=%{_datadir} MANDIR=%{_mandir} SYSCONFDIR=%{_sysconfdir} SYSTEMD_UNIT_DIR=%{_unitdir}}

%prep
%autosetup

%build
%set_build_flags
%make_build %{folders}

%install
%make_install %{folders}

%check
# With CI set, a test that skips for want of root would fail.
unset CI
%set_build_flags
%if %{with check}
%make_build %{folders} check-core
%endif
%if %{with criterion}
%make_build %{folders} check-unit
%endif

%post bpfd
%systemd_post agentjail-bpfd.socket

%preun bpfd
%systemd_preun agentjail-bpfd.socket

%postun bpfd
%systemd_postun_with_restart agentjail-bpfd.socket

%files
%license LICENSE
%doc README.md SECURITY.md CHANGELOG docs/*.md
%{_bindir}/agentjail
%{_libexecdir}/agentjail/
%exclude %{_libexecdir}/agentjail/agentjail-bpfd
%{_datadir}/agentjail/
%{_datadir}/bash-completion/
%{_datadir}/fish/
%{_datadir}/zsh/
%{_mandir}/man[157]/agentjail*

%files bpfd
%{_libexecdir}/agentjail/agentjail-bpfd
%{_unitdir}/agentjail-bpfd*
%{_mandir}/man8/agentjail-bpfd.8*

%changelog
* Thu Dec 31 2026 @MAINTAINER@ - 0.2.0-1
- New release; see CHANGELOG

* Fri Dec 25 2026 @MAINTAINER@ - 0.1.0-1
- First release
