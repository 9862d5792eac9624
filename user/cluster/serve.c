// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's loop: it follows the leader, or is it, and speaks for its node. */

#include <limits.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "cluster/leader.h"
#include "cluster/member.h"
#include "cluster/records.h"

/* Long enough to change endpoint or elect a leader without disturbing any job. */
#define OUT_OF_TOUCH_AFTER_NS (3 * NS_PER_SEC)
#define HASTY_TIMEOUT_NS (2 * NS_PER_SEC)
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define CAMPAIGN_SPREAD_NS NS_PER_SEC
#define LONGEST_LEAVE_NS (4 * NS_PER_SEC)
#define LONGEST_SLEEP_NS NS_PER_SEC
#define PROBE_INTERVAL_NS (10 * NS_PER_SEC)

struct service {
	struct session *session;
	struct member member;
	bool is_member; /* a head node only leads */
	struct leader leader;

	struct transfer leader_watch;
	bool led;
	uint64_t campaign_ns, probe_ns;

	uint64_t heard_ns, retry_ns, leave_by_ns;
	uint64_t pause_ns; /* between attempts; 0 while they succeed */
};

static void take_leader(const struct etcd_record *record, void *context)
{
	*(bool *)context = record->value != NULL;
}

static int watch_leader(struct service *service, struct error *error)
{
	struct gateway *gateway = &service->session->gateway;
	struct etcd_keys keys = { .first = LEADER_KEY };
	int64_t revision;

	/* With no lease to renew, nothing else would show that the endpoint has gone quiet. */
	if (etcd_deliver(gateway, &service->leader_watch, take_leader, &service->led) &&
	    (service->is_member || monotonic_ns() < service->probe_ns))
		return 0;
	service->led = false;
	service->probe_ns = monotonic_ns() + PROBE_INTERVAL_NS;
	if (etcd_read(gateway, keys, take_leader, &service->led, &revision, error) < 0)
		return -ECOMM;
	etcd_watch(gateway, &service->leader_watch, keys, revision);
	return 0;
}

/* Candidates wait for different times, so that most see the winner before they try. */
static int campaign_if_due(struct service *service, uint64_t *next_ns, struct error *error)
{
	uint64_t now_ns = monotonic_ns();

	if (service->led || !service->session->settings->candidate || service->leave_by_ns) {
		service->campaign_ns = 0;
		return 0;
	}
	if (service->campaign_ns == 0)
		service->campaign_ns = now_ns + random_below(CAMPAIGN_SPREAD_NS);
	*next_ns = earlier(*next_ns, service->campaign_ns);
	if (now_ns < service->campaign_ns)
		return 0;
	service->campaign_ns = 0;
	return leader_campaign(&service->leader, error);
}

/* To give up on a call costs etcd three handshakes, so only a lease that is short is a reason to.
 */
static uint64_t call_timeout_ns(const struct service *service)
{
	if (service->leader.term)
		return HASTY_TIMEOUT_NS;
	return CLAMP(service->member.lease.life_ns / 3, HASTY_TIMEOUT_NS, PATIENT_TIMEOUT_NS);
}

static int listen_to_etcd(struct service *service, struct error *error)
{
	bool was_well = service->led && service->pause_ns == 0;
	int r;

	service->session->gateway.timeout_ns = call_timeout_ns(service);
	r = service->is_member ? member_listen(&service->member, error) : 0;
	if (r == 0)
		r = watch_leader(service, error);
	/* Counting from the first failure leaves time to try another endpoint. */
	if (was_well || (r == 0 && service->led))
		service->heard_ns = monotonic_ns();
	return r;
}

static int write_to_etcd(struct service *service, uint64_t *next_ns, struct error *error)
{
	int r = service->leader.term ? leader_work(&service->leader, next_ns, error) :
				       campaign_if_due(service, next_ns, error);

	return r == 0 && service->is_member ? member_report(&service->member, error) : r;
}

/* Many nodes that all try again at once would keep a slow etcd busy with handshakes for good. */
static void back_off(struct service *service, int r)
{
	uint64_t longest_ns = service->session->settings->node_timeout_ns;

	if (r != -ECOMM || service->leader.term)
		longest_ns = FIRST_PAUSE_NS;
	service->pause_ns = CLAMP(2 * service->pause_ns, FIRST_PAUSE_NS, longest_ns);
	service->retry_ns = monotonic_ns() + service->pause_ns / 2 +
		random_below(service->pause_ns / NS_PER_MS / 2) * NS_PER_MS;
}

static void note_outcome(struct service *service, int r, const struct error *error)
{
	if (r < 0 && service->pause_ns == 0)
		log_warning("%s; trying again", error->text);
	if (r == 0 && service->pause_ns > 0)
		log_info("in touch with etcd");
	if (r == 0) {
		service->pause_ns = 0;
		return;
	}
	back_off(service, r);
	member_doubt(&service->member);
	if (r != -ECOMM)
		return;
	/* The watches follow the calls to their new endpoint. */
	gateway_stop(&service->session->gateway, &service->member.watch);
	gateway_stop(&service->session->gateway, &service->leader_watch);
	gateway_stop(&service->session->gateway, &service->leader.watch);
}

/* Returns when the next turn is due. */
static uint64_t take_turn(struct service *service)
{
	uint64_t next_ns = monotonic_ns() + LONGEST_SLEEP_NS;
	bool trying = monotonic_ns() >= service->retry_ns;
	struct error error;
	int r = trying ? listen_to_etcd(service, &error) : -EAGAIN;

	if (service->is_member)
		member_ask_agent(&service->member,
				 service->heard_ns &&
					 monotonic_ns() - service->heard_ns < OUT_OF_TOUCH_AFTER_NS,
				 &next_ns);
	if (r == 0)
		r = write_to_etcd(service, &next_ns, &error);
	if (trying)
		note_outcome(service, r, &error);
	if (r < 0)
		return earlier(service->retry_ns, monotonic_ns() + LONGEST_SLEEP_NS);
	/* What arrived during a call is in the buffer already, and would not end the wait. */
	if (transfer_has_message(&service->member.watch) ||
	    transfer_has_message(&service->leader_watch))
		return 0;
	return next_ns;
}

static bool has_left(const struct service *service)
{
	const struct ledger_entry *entry = &service->member.entry;

	return service->leave_by_ns &&
		(monotonic_ns() > service->leave_by_ns || !service->member.granted ||
		 entry->charge_mw <= entry->safe_mw);
}

static int open_signals(void)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void run_service(struct service *service, int signals)
{
	struct signalfd_siginfo received;

	while (!has_left(service)) {
		uint64_t next_ns = take_turn(service);

		gateway_wait(&service->session->gateway, signals,
			     subtract_or_zero(next_ns, monotonic_ns()));
		if (read(signals, &received, sizeof(received)) > 0 && !service->leave_by_ns) {
			service->leave_by_ns = monotonic_ns() + LONGEST_LEAVE_NS;
			service->member.leaving = true;
			service->member.asked_ns = 0;
		}
	}
	leader_resign(&service->leader);
	member_close(&service->member);
	gateway_stop(&service->session->gateway, &service->leader_watch);
}

/* The host's name, or its first part if that is what the layout has. */
static char *own_name(const struct site *site)
{
	char name[HOST_NAME_MAX + 1] = "";

	gethostname(name, sizeof(name) - 1);
	if (site_find_node(site, name) == NOT_IN_SITE)
		name[strcspn(name, ".")] = '\0';
	return xstrdup(name);
}

static int serve(const struct arguments *arguments)
{
	const char *given = option_text(arguments, "node");
	AUTO_CLOSE int signals = open_signals();
	AUTO_SESSION struct session session;
	AUTO_FREE char *node = NULL;
	struct error error;
	int r = session_open(&session, arguments, &error);

	if (r < 0)
		return report_failure(r, &error);
	node = given ? xstrdup(given) : own_name(&session.state.site);
	if (!*node || strlen(node) > HOSTLIST_NAME_LIMIT_BYTES)
		return usage_error(arguments, "\"%.64s\" is not a node's name", node);
	if (session.settings->safe_watts == 0)
		log_info("there is no SafeShare, so %s takes no grant", node);
	else if (site_find_node(&session.state.site, node) == NOT_IN_SITE)
		log_warning("%s is not in %s, so only the whole cluster's budget counts it", node,
			    session.layout_path);
	session.gateway.persistent = false;
	sd_notify(0, "READY=1");
	run_service(
		&(struct service){
			.session = &session,
			.is_member = session.settings->safe_watts > 0,
			.member = { .session = &session,
				    .node = node,
				    .lease.life_ns = session.settings->node_timeout_ns,
				    .agent = CLIENT_UNCONNECTED },
			.leader = { .session = &session, .node = node },
		},
		signals);
	return EXIT_SUCCESS;
}

const struct command serve_command = {
	.name = "cluster serve",
	.summary = "Carry grants and reports between this node's agent and etcd",
	.details = "This is what ballast-cluster does when it is given no command. Started as root, it\n"
		   "becomes the User of [cluster]. On SIGTERM it hands its watts back, and stops.",
	.example = "sudo ballast-cluster",
	.options = {
		{ "node", "NAME", "this node's name in the layout (default: the host's)" },
		OPTION_CONFIG,
	},
	.run = serve,
};
