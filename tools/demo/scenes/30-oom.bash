# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'A job that outgrows memory and swap is told why it died'
type_in 'ballast run --name greedy --mem 32M -- workload name solver hold 200M' 137
linger 2
