# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene "A throwaway guest on Linux $(uname -r), with 2 CPUs and 2 GiB"
mkdir -p /etc/ballast
echo 'AllowedSwapSpace=100  Governor=load  GovernorInterval=300ms' >/etc/ballast/ballast.conf
type_in 'cat /etc/ballast/ballast.conf'
type_in 'ballastd 2>/run/ballastd.log &'
wait_until ballast status
type_in 'ballast status'
