# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
Name:           ballast
Version:        0.1.0
Release:        1%{?dist}
Summary:        eBPF agent that measures and limits jobs on shared machines
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  bpftool clang gcc make scdoc systemd-rpm-macros
BuildRequires:  jansson-devel libbpf-devel >= 1.0 libcurl-devel libmicrohttpd-devel ncurses-devel
BuildRequires:  elfutils-libelf-devel glibc-devel sqlite-devel systemd-devel zlib-devel

%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}

%description
ballast measures the CPU time and memory of every task in the kernel, and over
those figures applies memory and swap ceilings, CPU frequencies, a power cap and
priority preemption. The SPANK plugin is included if Slurm's headers are there
when the package is built.

%prep
%setup -q

%build
%make_build

%install
%make_install PREFIX=%{_prefix} LIBDIR=%{_libdir} UNITDIR=%{_unitdir}
mkdir -p %{buildroot}%{_libdir}/ballast

%post
systemd-sysusers ballast.conf || :
%{?systemd_post:%systemd_post ballastd.service ballast-cluster.service}

%preun
%{?systemd_preun:%systemd_preun ballastd.service ballast-cluster.service}
if [ "$1" -eq 0 ]; then
    ballast restore --unpin --user-ceilings || :
fi

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart ballastd.service ballast-cluster.service}

%files
%license LICENSES/*
%dir %{_sysconfdir}/ballast
%dir %{_sysconfdir}/ballast/conf.d
%config(noreplace) %{_sysconfdir}/ballast/ballast.conf
%{_bindir}/ballast*
%{_prefix}/sbin/ballastd
%{_prefix}/libexec/ballast
%{_libdir}/ballast
%{_unitdir}/ballast*.service
%{_prefix}/lib/sysusers.d/ballast.conf
%{_datadir}/ballast
%{_datadir}/bash-completion/completions/ballast
%{_datadir}/doc/ballast
%{_mandir}/man?/ballast*
