/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where the agent is found, and the limits of its socket. docs/reference/protocol.md has the
 * messages. */

#define PROTOCOL_VERSION 1

#define RUN_DIRECTORY "/run/ballast"
#define STATE_DIRECTORY "/var/lib/ballast"
#define PIN_DIRECTORY "/sys/fs/bpf/ballast"
#define OBSERVER_PIN_DIRECTORY "/sys/fs/bpf/ballast-observe"

/* Replaces RUN_DIRECTORY, for the agent and its clients alike. */
#define RUN_DIRECTORY_VARIABLE "BALLAST_RUN_DIR"

/* In the run directory. An agent holds its lock, with flock(), for as long as it runs. */
#define AGENT_SOCKET "agent.sock"
#define AGENT_LOCK "agent.lock"
#define OBSERVER_SOCKET "observer.sock"
#define OBSERVER_LOCK "observer.lock"
#define PROBE_DIRECTORY "probe" /* the run and state directory of doctor --probe's own agent */

/* In the state directory. */
#define JOURNAL_FILE "journal"
#define JOURNAL_MIRROR_FILE "journal.mirror" /* in the run directory */
#define HISTORY_FILE "history.db"
#define POWER_CAP_FILE "power-cap.json"

#define LAUNCHER "ballast-launch"

#define REQUEST_LIMIT_BYTES 65536
#define PAYLOAD_LIMIT_BYTES (16 << 20) /* of a submission, which comes in several requests */
#define SHOWN_COMMAND_LIMIT_BYTES 4096 /* how much of a command its record has */
#define SHOWN_WORDS_LIMIT 256
#define EVENTS_KEPT 2000 /* in the agent's memory, for the `events` request */
#define TASKS_LIMIT 4194304 /* the kernel's most pids */
#define JOB_NAME_LIMIT_BYTES 256
#define PRIORITY_LIMIT 1000000000 /* either way from 0 */
