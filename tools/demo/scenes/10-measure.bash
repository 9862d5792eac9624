# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'Every process is measured, however briefly it lives'
say 'Four processes take 50 MiB each, and are gone before a poll would see them.'
type_in 'ballast run --name spike --mem 400M -- workload fork 3 hold 50M burn 200ms'
type_in "ballast show spike | grep -E '^(State|CPU|Processes|Memory|  anon)'"
type_in 'ballast tasks spike --exited'
