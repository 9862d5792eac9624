# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The modules of tests/system/module. A file that loads this also says "# make: test-modules".

MODULES=/ballast/build/modules/$(</proc/sys/kernel/osrelease)

# load_module NAME [PARAMETER=VALUE]...: until the test ends.
load_module() {
	[[ ! -f $MODULES/unavailable ]] || skip "$(<"$MODULES/unavailable")"
	# The kernel takes one cpufreq driver at a time.
	[[ $1 != test_cpufreq ]] || rmmod acpi_cpufreq
	insmod "$MODULES/$1.ko" "${@:2}"
}

unload_module() {
	rmmod "$1"
	[[ $1 != test_cpufreq ]] || load_acpi_cpufreq
}

load_acpi_cpufreq() {
	[[ -d /sys/module/acpi_cpufreq ]] || modprobe -d "$MODULES/root" acpi-cpufreq
}

# clean_up calls this.
unload_modules() {
	local module

	for module in /sys/module/test_*; do
		[[ ! -f $module/refcnt ]] || rmmod "${module##*/}" || return 1
	done
	load_acpi_cpufreq
}

# set_module NAME PARAMETER=VALUE...: set_module test_rapl stuck=1
set_module() {
	local setting

	for setting in "${@:2}"; do
		echo "${setting#*=}" >"/sys/module/$1/parameters/${setting%%=*}"
	done
}
