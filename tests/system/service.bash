# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The agent as a node has it: under systemd in its packaged unit, and elsewhere as start_agent has it.

# install_service [LINE]...
install_service() {
	install /run/guest/bin/ballast /usr/bin
	install /run/guest/bin/ballastd /usr/sbin
	install -D -t /usr/libexec/ballast /run/guest/bin/ballast-*
	install -D -m 644 -t /run/systemd/system /ballast/packaging/ballastd.service
	mkdir -p /etc/ballast
	printf '%s\n' "$@" >/etc/ballast/ballast.conf
	systemctl daemon-reload
}

# start_unit start|restart. With these variables, clean_up leaves the agent and its state alone.
start_unit() {
	systemctl "$1" ballastd
	AGENT_PID=$(systemctl show --property MainPID --value ballastd) AGENT_PARENT=systemd
	export AGENT_PID AGENT_PARENT
}

# start_service [LINE]...
start_service() {
	if has_systemd; then
		install_service "$@"
		start_unit start
	else
		start_agent "$@"
	fi
}

# while_agent_is_dead COMMAND...: after a SIGKILL, and until the next agent.
while_agent_is_dead() {
	if has_systemd; then
		systemctl kill --kill-whom main --signal KILL ballastd
		systemctl stop ballastd
	else
		kill_agent
	fi
	"$@"
	if has_systemd; then start_unit start; else start_agent; fi
}

# The jobs are services too, which clean_up would leave.
remove_service() {
	has_systemd || return 0
	journalctl --unit 'ballast*' --no-pager | tail -n 40
	AGENT_PID=''
	systemctl stop ballastd
	systemctl kill --signal KILL 'ballast-*.service' 2>/dev/null || true
	rm -rf /usr/bin/ballast /usr/sbin/ballastd /usr/libexec/ballast /run/systemd/system/ballastd.service
}
