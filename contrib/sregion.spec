# Build from the tarball of `make dist`: rpmbuild -tb sregion-VERSION.tar.gz

# The plugins name symbols that only some of Slurm's programs have, so they must bind lazily.
%undefine _hardened_build
%undefine _strict_symbol_defs_build
%global __provides_exclude_from ^%{_libdir}/sregion/

# Slurm loads job_submit_sregion.so only into the very release that it was built for.
%global slurm_version %(rpm -q --quiet slurm-devel && rpm -q --qf '%%{VERSION}' slurm-devel || echo 0)

%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}

Name:           sregion
Version:        0.1.0
Release:        1%{?dist}
Summary:        One Slurm cluster across many Azure regions
License:        LicenseRef-not-stated
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  ca-certificates
BuildRequires:  cifs-utils
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(fuse3) >= 3.10
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(libarchive)
BuildRequires:  pkgconfig(libcares)
BuildRequires:  pkgconfig(libcjson)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(mount)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  rclone
BuildRequires:  slurm
BuildRequires:  slurm-devel
BuildRequires:  systemd-rpm-macros
Requires:       ca-certificates
Requires:       libarchive
Requires:       libcurl
Requires:       slurm = %{slurm_version}
Recommends:     logrotate
Recommends:     nftables
Recommends:     openssh-clients

%description
With sregion, "sbatch --region=westus2 job.sh" starts virtual machines in that
region, runs the unchanged script there and deletes the machines when they are
idle. A job may work on local disk, and its output is then brought home.

The same package goes on the controller, the login nodes and the node image.
Installing it starts nothing and changes none of Slurm's settings.

%prep
%autosetup

%build
%configure --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install unitdir=%{_unitdir}
rm %{buildroot}%{_libdir}/sregion/*.la
install -D -m 644 conf/sregion.logrotate %{buildroot}%{_sysconfdir}/logrotate.d/sregion

%check
%make_build check-unit VERBOSE=1

%post
# Slurm's packages do not make its user. Without one, sregion makes these when root first runs it.
if getent passwd slurm >/dev/null; then
    for directory in %{_localstatedir}/lib/sregion %{_localstatedir}/log/sregion; do
        [ -d "$directory" ] || install -d -o slurm -g "$(id -g slurm)" "$directory"
    done
fi
%{?systemd_post:%systemd_post sregion-metrics.timer sregion-node.service sregion-reconcile.timer}

%preun
# Stopping sregion-node.service would end the node's jobs.
%{?systemd_preun:%systemd_preun sregion-metrics.timer sregion-reconcile.timer}
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable sregion-node.service >/dev/null 2>&1 || :
fi

%files
%{_bindir}/sregion
%{_sbindir}/sregion-prepare-image
%{_libdir}/sregion/
%{_libexecdir}/sregion/
%{_unitdir}/sregion-*
%{_datadir}/bash-completion/
%{_mandir}/man*/*
%doc %{_docdir}/%{name}/
%config(noreplace) %{_sysconfdir}/logrotate.d/sregion

%changelog
* Sat Dec 26 2026 sregion maintainers <maintainers@example.org> - 0.1.0-1
- Package sregion 0.1.0.
