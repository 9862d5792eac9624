# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'Look back: what was used, and what was asked for and left idle'
type_in 'ballast usage --by name --sort cpu-idle --limit 5'
type_in 'ballast events --type oom,preempt_warning'
