# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'The guard freezes a leak, swaps it out, and lets it finish'
cp /etc/ballast/ballast.conf /run/demo.conf
printf '[guard]\nEnforce=yes Reserve=60M ResumeAfter=2s\n' >>/etc/ballast/ballast.conf
kill -HUP "$(ballast status --json | json .pid)"
echo 3 >/proc/sys/vm/drop_caches
awk '/^MemAvailable/ { print int(($2 / 1024 - 250) / 2) }' /proc/meminfo >/proc/sys/vm/nr_hugepages
say 'Only 250M is available, and alice starts a program that wants 400M.'
type_in 'setpriv --reuid alice hog --name solver --rate 80M 400M &'
solver=$!
wait_until grep 'solver.*sent to swap' /run/ballastd.log
type_in 'ballast status | grep -A1 Guard'
wait "$solver"
type_in 'ballast events | grep solver'
say 'It has finished, and nothing was killed.'
echo 0 >/proc/sys/vm/nr_hugepages
cp /run/demo.conf /etc/ballast/ballast.conf
kill -HUP "$(ballast status --json | json .pid)"
