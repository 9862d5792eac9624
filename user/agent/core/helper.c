// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/helper.h"

#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "agent/core/timer.h"
#include "agent/core/work.h"
#include "base/client.h"
#include "base/gpu.h"
#include "base/helper.h"
#include "base/process.h"
#include "base/units.h"

#define FIRST_START_NS (200 * NS_PER_MS) /* the agent's own start comes first */
#define SHORTEST_PAUSE_NS NS_PER_SEC
#define LONGEST_PAUSE_NS (60 * NS_PER_SEC)
#define PATIENCE_NS (5 * NS_PER_SEC)
#define KILLED_PATIENCE_NS NS_PER_SEC /* it may be stuck in a driver */
#define SOCKET_BYTES (4 * MIB) /* the kernel's memory, and only while the helper lags */
#define READ_BYTES (8 * KIB)
#define REPORT_LIMIT_BYTES GPU_REPORT_LIMIT_BYTES /* the longest of any helper's */

struct helper {
	struct agent *agent;
	const char *topic;
	const struct helper_hooks *hooks;
	void *owner;

	json_t *command; /* an array of words; NULL: none */
	struct timer *timer; /* starts it, or kills one that will not stop */
	struct work *launch;
	bool stopping, failing, explained;
	uint64_t started_ns, pause_ns, failures;

	int pidfd, fd;
	sd_event_source *exit_source, *source;

	struct bytes input, output;
	int output_fd;
};

struct launch {
	json_t *command;
	int pidfd, fd;
};

static void flush_output(struct helper *helper)
{
	struct bytes *output = &helper->output;
	ssize_t n = send_with_fd(helper->fd, bytes_front(output), bytes_size(output),
				 helper->output_fd, MSG_DONTWAIT);

	if (n > 0) {
		bytes_consume(output, n);
		close_and_reset(&helper->output_fd);
	}
	if (bytes_size(output) == 0)
		bytes_clear(output);
	sd_event_source_set_io_events(helper->source, EPOLLIN | (output->data ? EPOLLOUT : 0));
}

size_t helper_unread_bytes(const struct helper *helper)
{
	int bytes = 0;

	ioctl(helper->fd, SIOCOUTQ, &bytes);
	return bytes;
}

uint64_t helper_failures(const struct helper *helper)
{
	return helper->failures;
}

bool helper_can_send(const struct helper *helper)
{
	return helper->source && !helper->stopping && !bytes_size(&helper->output);
}

void helper_send(struct helper *helper, char *text, int fd)
{
	helper->output = (struct bytes){ text, 0, strlen(text), strlen(text) };
	helper->output_fd = fd;
	flush_output(helper);
}

static void take_report(struct helper *helper, const char *line, size_t length)
{
	AUTO_JSON json_t *report = json_loadb(line, length, 0, NULL);
	const char *trouble = json_get_text(report, "trouble");

	helper->explained = trouble != NULL;
	if (trouble)
		agent_warn(helper->agent, helper->topic, "%s: %s", helper->topic, trouble);
	else
		agent_clear_warning(helper->agent, helper->topic);
	if (helper->hooks)
		helper->hooks->reported(helper->owner, report);
}

static void read_reports(struct helper *helper)
{
	struct bytes *input = &helper->input;
	size_t room = MIN(REPORT_LIMIT_BYTES - bytes_size(input), READ_BYTES);
	ssize_t n;

	if (room == 0) {
		AUTO_FREE char *why =
			xasprintf("its helper sent a line longer than the limit of %s",
				  format_size(REPORT_LIMIT_BYTES).text);

		helper_kill(helper, why);
		return;
	}
	n = recv(helper->fd, bytes_reserve(input, room), room, MSG_DONTWAIT);
	if (n < 0 && errno == EAGAIN)
		return;
	if (n <= 0) {
		/* It is on its way out. */
		helper->source = sd_event_source_disable_unref(helper->source);
		timer_set(helper->timer, monotonic_ns() + PATIENCE_NS);
		return;
	}
	input->end += n;
	for (const char *end; (end = bytes_find_newline(input));) {
		take_report(helper, bytes_front(input), end - bytes_front(input));
		bytes_consume(input, end + 1 - bytes_front(input));
	}
}

static int on_socket_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct helper *helper = context;

	if (events & ~EPOLLOUT)
		read_reports(helper);
	if (helper->source && bytes_size(&helper->output)) {
		flush_output(helper);
		if (helper_can_send(helper))
			helper->hooks->can_send(helper->owner);
	}
	return 0;
}

static void drop_output(struct helper *helper)
{
	bytes_clear(&helper->output);
	close_and_reset(&helper->output_fd);
	if (helper->source)
		sd_event_source_set_io_events(helper->source, EPOLLIN);
}

static void release_process(struct helper *helper)
{
	drop_output(helper);
	helper->source = sd_event_source_disable_unref(helper->source);
	helper->exit_source = sd_event_source_disable_unref(helper->exit_source);
	close_and_reset(&helper->fd);
	close_and_reset(&helper->pidfd);
	bytes_clear(&helper->input);
}

static void plan_next_start(struct helper *helper)
{
	uint64_t now = monotonic_ns();

	helper->failing = !helper->stopping;
	if (helper->stopping) {
		agent_clear_warning(helper->agent, helper->topic);
		helper->pause_ns = 0;
	} else {
		bool lasted = now - helper->started_ns > LONGEST_PAUSE_NS;

		helper->failures++;
		helper->pause_ns = CLAMP(lasted ? 0 : 2 * helper->pause_ns, SHORTEST_PAUSE_NS,
					 LONGEST_PAUSE_NS);
	}
	helper->stopping = false;
	timer_set(helper->timer, now + helper->pause_ns);
	if (helper->hooks)
		helper->hooks->ended(helper->owner);
}

static int on_helper_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct helper *helper = context;
	int code;

	if (helper->source)
		read_reports(helper);
	code = host.processes->reap_helper(helper->pidfd);
	release_process(helper);
	if (!helper->stopping && !helper->explained)
		agent_warn(helper->agent, helper->topic,
			   "%s: its helper ended with status %d, and will be started again",
			   helper->topic, code);
	plan_next_start(helper);
	return 0;
}

static void ask_to_stop(struct helper *helper)
{
	drop_output(helper);
	shutdown(helper->fd, SHUT_WR);
	timer_set(helper->timer, monotonic_ns() + PATIENCE_NS);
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

static void launch_done(struct agent *agent, void *owner, void *data, int r,
			const struct error *error)
{
	struct helper *helper = owner;
	sd_event *loop = helper->agent->loop;
	struct launch *launch = data;

	if (r < 0) {
		agent_warn(helper->agent, helper->topic, "%s: %s", helper->topic, error->text);
		plan_next_start(helper);
		return;
	}
	helper->pidfd = take_fd(&launch->pidfd);
	helper->fd = take_fd(&launch->fd);
	helper->failing = helper->explained = false;
	if (sd_event_add_io(loop, &helper->exit_source, helper->pidfd, EPOLLIN, on_helper_exit,
			    helper) < 0 ||
	    sd_event_add_io(loop, &helper->source, helper->fd, EPOLLIN, on_socket_ready, helper) <
		    0) {
		process_signal(helper->pidfd, SIGKILL);
		on_helper_exit(NULL, -1, 0, helper);
	} else if (helper->stopping) {
		ask_to_stop(helper);
	} else if (helper->hooks) {
		helper->hooks->can_send(helper->owner);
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

static void on_timer(struct agent *agent, void *context)
{
	static const struct work_steps steps = { LANE_OTHER, launch_run, launch_done, launch_free };
	struct helper *helper = context;
	struct launch *launch;

	if (helper->pidfd >= 0)
		process_signal(helper->pidfd, SIGKILL);
	if (helper->pidfd >= 0 || !helper->command)
		return;
	launch = xcalloc(1, sizeof(*launch));
	*launch = (struct launch){ json_deep_copy(helper->command), .pidfd = -1, .fd = -1 };
	helper->started_ns = monotonic_ns();
	work_start(helper->agent, &helper->launch, &steps, helper, launch);
}

void helper_run(struct helper *helper, const char *const *argv)
{
	json_t *command = argv ? json_array() : NULL;
	bool same;

	for (; argv && *argv; argv++)
		json_array_append_new(command, json_string_nocheck(*argv));
	same = command == helper->command || json_equal(command, helper->command);
	json_decref(helper->command);
	helper->command = command;
	if (helper->pidfd >= 0 || helper->launch) {
		helper->stopping |= !same;
		if (!same && !helper->launch)
			ask_to_stop(helper);
		return;
	}
	/* A reload is also how an operator says "try again now". */
	helper->failing = false;
	helper->pause_ns = 0;
	agent_clear_warning(helper->agent, helper->topic);
	timer_set(helper->timer, command ? monotonic_ns() + FIRST_START_NS : NO_VALUE);
}

bool helper_wait_for_report(struct helper *helper, uint64_t timeout_ns)
{
	if (!helper->source || !host.wait(helper->fd, timeout_ns))
		return false;
	read_reports(helper);
	return true;
}

void helper_kill(struct helper *helper, const char *why)
{
	if (helper->pidfd < 0)
		return;
	agent_warn(helper->agent, helper->topic, "%s: %s", helper->topic, why);
	helper->explained = helper->failing = true;
	helper->source = sd_event_source_disable_unref(helper->source);
	process_signal(helper->pidfd, SIGKILL);
}

bool helper_is_healthy(const struct helper *helper)
{
	return helper->command && !helper->failing;
}

struct helper *helper_new(struct agent *agent, const char *topic, const struct helper_hooks *hooks,
			  void *owner)
{
	struct helper *helper = xcalloc(1, sizeof(*helper));

	*helper = (struct helper){ agent,	topic,	  hooks,	  owner,
				   .pidfd = -1, .fd = -1, .output_fd = -1 };
	helper->timer = timer_new(agent, on_timer, helper);
	return helper;
}

void helper_free(struct helper *helper)
{
	if (!helper)
		return;
	work_abandon(&helper->launch);
	if (helper->pidfd >= 0) {
		shutdown(helper->fd, SHUT_RDWR);
		if (!host.wait(helper->pidfd, helper->failing ? KILLED_PATIENCE_NS : PATIENCE_NS))
			process_signal(helper->pidfd, SIGKILL);
		host.processes->reap_helper(helper->pidfd);
	}
	release_process(helper);
	timer_free(helper->timer);
	json_decref(helper->command);
	free(helper);
}
