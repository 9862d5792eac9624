// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/supervisor.h"

#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "agent/work.h"
#include "base/client.h"
#include "base/helper.h"
#include "base/process.h"

#define FIRST_START_NS (200 * NS_PER_MS) /* the agent's own start comes first */
#define SHORTEST_PAUSE_NS NS_PER_SEC
#define LONGEST_PAUSE_NS (60 * NS_PER_SEC)
#define PATIENCE_NS (5 * NS_PER_SEC)
#define SOCKET_BYTES (4 * MIB) /* the kernel's memory, and only while the helper lags */
#define REPORT_LIMIT_BYTES (8 * KIB)

struct supervisor {
	struct agent *agent;
	const char *topic;
	const struct supervisor_hooks *hooks;
	void *owner;

	json_t *command; /* an array of words; NULL: none */
	sd_event_source *timer; /* starts it, or kills one that will not stop */
	struct work *launch;
	bool stopping, failing, explained;
	uint64_t started_ns, pause_ns, failures;

	int pidfd, fd;
	sd_event_source *exit_source, *source;

	char *output;
	size_t output_sent, output_size;
	int output_fd;
	char input[REPORT_LIMIT_BYTES];
	size_t input_size;
};

struct launch {
	json_t *command;
	int pidfd, fd;
};

static void notify(struct supervisor *supervisor, void (*hook)(void *owner))
{
	if (hook)
		hook(supervisor->owner);
}

static void flush_output(struct supervisor *supervisor)
{
	ssize_t n = send_with_fd(supervisor->fd, supervisor->output + supervisor->output_sent,
				 supervisor->output_size - supervisor->output_sent,
				 supervisor->output_fd, MSG_DONTWAIT);

	if (n > 0) {
		supervisor->output_sent += n;
		close_and_reset(&supervisor->output_fd);
	}
	if (supervisor->output_sent == supervisor->output_size)
		free(TAKE_PTR(supervisor->output));
	sd_event_source_set_io_events(supervisor->source,
				      supervisor->output ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

bool supervisor_can_send(const struct supervisor *supervisor)
{
	return supervisor->source && !supervisor->stopping && !supervisor->output;
}

size_t supervisor_unread_bytes(const struct supervisor *supervisor)
{
	int bytes = 0;

	ioctl(supervisor->fd, SIOCOUTQ, &bytes);
	return bytes;
}

void supervisor_send(struct supervisor *supervisor, char *text, int fd)
{
	supervisor->output = text;
	supervisor->output_sent = 0;
	supervisor->output_size = strlen(text);
	supervisor->output_fd = fd;
	flush_output(supervisor);
}

static void take_report(struct supervisor *supervisor, const char *line, size_t length)
{
	AUTO_JSON json_t *report = json_loadb(line, length, 0, NULL);
	const char *trouble = json_get_text(report, "trouble");

	supervisor->explained = trouble != NULL;
	if (trouble)
		agent_warn(supervisor->agent, supervisor->topic, "%s: %s", supervisor->topic,
			   trouble);
	else
		agent_clear_warning(supervisor->agent, supervisor->topic);
	if (supervisor->hooks->reported)
		supervisor->hooks->reported(supervisor->owner, report);
}

static void read_reports(struct supervisor *supervisor)
{
	char *input = supervisor->input, *end;
	ssize_t n = recv(supervisor->fd, input + supervisor->input_size,
			 sizeof(supervisor->input) - supervisor->input_size, MSG_DONTWAIT);

	if (n < 0 && errno == EAGAIN)
		return;
	if (n <= 0) {
		/* It is on its way out, or has sent nonsense. */
		supervisor->source = sd_event_source_disable_unref(supervisor->source);
		timer_set(supervisor->timer, monotonic_ns() + PATIENCE_NS);
		return;
	}
	supervisor->input_size += n;
	while ((end = memchr(input, '\n', supervisor->input_size))) {
		take_report(supervisor, input, end - input);
		supervisor->input_size -= end + 1 - input;
		memmove(input, end + 1, supervisor->input_size);
	}
}

static int on_socket_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct supervisor *supervisor = context;

	if (events & ~EPOLLOUT)
		read_reports(supervisor);
	if (supervisor->source && supervisor->output) {
		flush_output(supervisor);
		if (supervisor_can_send(supervisor))
			notify(supervisor, supervisor->hooks->can_send);
	}
	return 0;
}

static void drop_output(struct supervisor *supervisor)
{
	free(TAKE_PTR(supervisor->output));
	close_and_reset(&supervisor->output_fd);
	if (supervisor->source)
		sd_event_source_set_io_events(supervisor->source, EPOLLIN);
}

static void release_process(struct supervisor *supervisor)
{
	drop_output(supervisor);
	supervisor->source = sd_event_source_disable_unref(supervisor->source);
	supervisor->exit_source = sd_event_source_disable_unref(supervisor->exit_source);
	close_and_reset(&supervisor->fd);
	close_and_reset(&supervisor->pidfd);
	supervisor->input_size = 0;
}

static void plan_next_start(struct supervisor *supervisor)
{
	uint64_t now = monotonic_ns();

	supervisor->failing = !supervisor->stopping;
	if (supervisor->stopping) {
		agent_clear_warning(supervisor->agent, supervisor->topic);
		supervisor->pause_ns = 0;
	} else {
		bool lasted = now - supervisor->started_ns > LONGEST_PAUSE_NS;

		supervisor->failures++;
		supervisor->pause_ns = CLAMP(lasted ? 0 : 2 * supervisor->pause_ns,
					     SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
	}
	supervisor->stopping = false;
	timer_set(supervisor->timer, now + supervisor->pause_ns);
	notify(supervisor, supervisor->hooks->ended);
}

static int on_helper_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct supervisor *supervisor = context;
	int code;

	if (supervisor->source)
		read_reports(supervisor);
	code = host.processes->reap_helper(supervisor->pidfd);
	release_process(supervisor);
	if (!supervisor->stopping && !supervisor->explained)
		agent_warn(supervisor->agent, supervisor->topic,
			   "%s: its helper ended with status %d, and will be started again",
			   supervisor->topic, code);
	plan_next_start(supervisor);
	return 0;
}

static void ask_to_stop(struct supervisor *supervisor)
{
	drop_output(supervisor);
	shutdown(supervisor->fd, SHUT_WR);
	timer_set(supervisor->timer, monotonic_ns() + PATIENCE_NS);
}

static int launch_run(void *data, struct error *error)
{
	struct launch *launch = data;
	size_t count = json_array_size(launch->command);
	AUTO_FREE char **argv = xcalloc(count + 1, sizeof(*argv));

	for (size_t i = 0; i < count; i++)
		argv[i] = (char *)json_string_value(json_array_get(launch->command, i));
	launch->fd = host.processes->spawn_helper(argv, &launch->pidfd, error);
	if (launch->fd < 0)
		return launch->fd;
	setsockopt(launch->fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ SOCKET_BYTES }, sizeof(int));
	return 0;
}

static void launch_done(void *owner, void *data, int r, const struct error *error)
{
	struct supervisor *supervisor = owner;
	sd_event *loop = supervisor->agent->loop;
	struct launch *launch = data;

	if (r < 0) {
		agent_warn(supervisor->agent, supervisor->topic, "%s: %s", supervisor->topic,
			   error->text);
		plan_next_start(supervisor);
		return;
	}
	supervisor->pidfd = take_fd(&launch->pidfd);
	supervisor->fd = take_fd(&launch->fd);
	supervisor->failing = supervisor->explained = false;
	if (sd_event_add_io(loop, &supervisor->exit_source, supervisor->pidfd, EPOLLIN,
			    on_helper_exit, supervisor) < 0 ||
	    sd_event_add_io(loop, &supervisor->source, supervisor->fd, EPOLLIN, on_socket_ready,
			    supervisor) < 0) {
		process_signal(supervisor->pidfd, SIGKILL);
		on_helper_exit(NULL, -1, 0, supervisor);
	} else if (supervisor->stopping) {
		ask_to_stop(supervisor);
	} else {
		notify(supervisor, supervisor->hooks->can_send);
	}
}

static void launch_free(void *data)
{
	struct launch *launch = data;

	json_decref(launch->command);
	close_and_reset(&launch->fd);
	close_and_reset(&launch->pidfd);
	free(launch);
}

static int on_timer(sd_event_source *timer, uint64_t usec, void *context)
{
	static const struct work_steps steps = { launch_run, launch_done, launch_free };
	struct supervisor *supervisor = context;
	struct launch *launch;

	if (supervisor->pidfd >= 0)
		process_signal(supervisor->pidfd, SIGKILL);
	if (supervisor->pidfd >= 0 || !supervisor->command)
		return 0;
	launch = xcalloc(1, sizeof(*launch));
	*launch = (struct launch){ json_deep_copy(supervisor->command), .pidfd = -1, .fd = -1 };
	supervisor->started_ns = monotonic_ns();
	work_start(supervisor->agent, &supervisor->launch, &steps, supervisor, launch);
	return 0;
}

void supervisor_run(struct supervisor *supervisor, const char *const *argv)
{
	json_t *command = argv ? json_array() : NULL;
	bool same;

	for (; argv && *argv; argv++)
		json_array_append_new(command, json_string_nocheck(*argv));
	same = command == supervisor->command || json_equal(command, supervisor->command);
	json_decref(supervisor->command);
	supervisor->command = command;
	if (supervisor->pidfd >= 0 || supervisor->launch) {
		supervisor->stopping |= !same;
		if (!same && !supervisor->launch)
			ask_to_stop(supervisor);
		return;
	}
	/* A reload is also how an operator says "try again now". */
	supervisor->failing = false;
	supervisor->pause_ns = 0;
	agent_clear_warning(supervisor->agent, supervisor->topic);
	timer_set(supervisor->timer, command ? monotonic_ns() + FIRST_START_NS : NO_VALUE);
}

bool supervisor_is_healthy(const struct supervisor *supervisor)
{
	return supervisor->command && !supervisor->failing;
}

uint64_t supervisor_failures(const struct supervisor *supervisor)
{
	return supervisor->failures;
}

struct supervisor *supervisor_new(struct agent *agent, const char *topic,
				  const struct supervisor_hooks *hooks, void *owner)
{
	static const struct supervisor_hooks no_hooks;
	struct supervisor *supervisor = xcalloc(1, sizeof(*supervisor));

	supervisor->agent = agent;
	supervisor->topic = topic;
	supervisor->hooks = hooks ?: &no_hooks;
	supervisor->owner = owner;
	supervisor->pidfd = supervisor->fd = supervisor->output_fd = -1;
	supervisor->timer = timer_new(agent, on_timer, supervisor);
	return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
	if (!supervisor)
		return;
	work_abandon(&supervisor->launch);
	if (supervisor->pidfd >= 0) {
		shutdown(supervisor->fd, SHUT_RDWR);
		if (!host.wait(supervisor->pidfd, PATIENCE_NS))
			process_signal(supervisor->pidfd, SIGKILL);
		host.processes->reap_helper(supervisor->pidfd);
	}
	release_process(supervisor);
	sd_event_source_disable_unref(supervisor->timer);
	json_decref(supervisor->command);
	free(supervisor);
}
