# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'An urgent job preempts another, which loses nothing'
cp /etc/ballast/ballast.conf /run/demo.conf
printf '[queue default]\nGrace=1s MinRunTime=0\n' >>/etc/ballast/ballast.conf
kill -HUP "$(ballast status --json | json .pid)"
type_in 'ballast run --name batch --cpus 2 -- checksum 20M /run/batch.pid /run/batch.stop &'
batch=$!
wait_until test -s /run/batch.pid
type_in 'ballast run --name urgent --cpus 1 --priority 10 -- workload await /run/urgent.stop &'
wait_until job_shows urgent .state running
type_in 'ballast jobs'
say 'The urgent job ends. The other resumes by itself, and finishes its checksum.'
: >/run/batch.stop
: >/run/urgent.stop
wait "$batch"
cp /run/demo.conf /etc/ballast/ballast.conf
kill -HUP "$(ballast status --json | json .pid)"
