// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's loop: it follows the leader, or is it, and speaks for its node. */

#include <ctype.h>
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
#define LOGGED_FAILURES_LIMIT 16

struct service {
	struct session *session;
	struct member member;
	bool is_member; /* a head node only leads */
	struct leader leader;
	bool is_candidate;
	uint64_t barred_until_ns; /* after etcd has refused the coordinator */
	char *bar_reason;

	struct transfer leader_watch;
	bool led;
	uint64_t campaign_ns, probe_ns;

	uint64_t heard_ns, retry_ns, leave_by_ns;
	uint64_t pause_ns; /* between attempts; 0 while they succeed */
	json_t *logged; /* its keys are the failures since they last did */
};

static void take_leader(const struct etcd_record *record, void *context)
{
	*(bool *)context = record->value != NULL;
}

static int watch_leader(struct service *service, struct error *error)
{
	struct login *login = service->is_member ? service->member.login : service->leader.login;
	struct etcd_keys keys = { .first = LEADER_KEY };
	int64_t revision;
	int r;

	/* With no lease to renew, nothing else would show that the endpoint has gone quiet. */
	if (etcd_deliver(login, &service->leader_watch, take_leader, &service->led) &&
	    (service->is_member || monotonic_ns() < service->probe_ns))
		return 0;
	service->led = false;
	service->probe_ns = monotonic_ns() + PROBE_INTERVAL_NS;
	r = etcd_read(login, keys, take_leader, &service->led, &revision, error);
	if (r < 0)
		return r;
	etcd_watch(login, &service->leader_watch, keys, revision);
	return 0;
}

/* Candidates wait for different times, so that most see the winner before they try. */
static int campaign_if_due(struct service *service, uint64_t *next_ns, struct error *error)
{
	uint64_t now_ns = monotonic_ns();

	if (service->led || service->leave_by_ns) {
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
	if (r == -EACCES)
		leader_resign(&service->leader);
	/* Counting from the first failure leaves time to try another endpoint. */
	if (was_well || (r == 0 && service->led))
		service->heard_ns = monotonic_ns();
	return r;
}

/* A coordinator that etcd refuses makes way for another, and goes on as a member. */
static int coordinate(struct service *service, uint64_t *next_ns, struct error *error)
{
	uint64_t pause_ns = service->session->settings->node_timeout_ns;
	struct leader *leader = &service->leader;
	int r;

	if (!service->is_candidate || monotonic_ns() < service->barred_until_ns)
		return 0;
	/* A wrong password must show now, and not when the leader dies. */
	r = login_connect(leader->login, error);
	if (r == 0)
		r = leader->term ? leader_work(leader, next_ns, error) :
				   campaign_if_due(service, next_ns, error);
	if (r == 0 && monotonic_ns() > service->barred_until_ns + pause_ns)
		log_trouble(&service->bar_reason, NULL);
	if (r != -EACCES)
		return r;
	error_prefix(error, "this node cannot lead: ");
	log_trouble(&service->bar_reason, error->text);
	leader_resign(leader);
	service->barred_until_ns = monotonic_ns() + pause_ns;
	return 0;
}

static int write_to_etcd(struct service *service, uint64_t *next_ns, struct error *error)
{
	int r = coordinate(service, next_ns, error);

	return r == 0 && service->is_member ? member_report(&service->member, error) : r;
}

static bool is_cut_off(int r)
{
	return r == -ECOMM || r == -EACCES;
}

/* Many nodes that all try again at once would keep a slow etcd busy with handshakes for good. */
static void back_off(struct service *service, int r)
{
	uint64_t longest_ns = service->session->settings->node_timeout_ns;

	if (!is_cut_off(r) || service->leader.term)
		longest_ns = FIRST_PAUSE_NS;
	service->pause_ns = CLAMP(2 * service->pause_ns, FIRST_PAUSE_NS, longest_ns);
	service->retry_ns = monotonic_ns() + service->pause_ns / 2 +
		random_below(service->pause_ns / NS_PER_MS / 2) * NS_PER_MS;
}

/* Each cause once, so that an etcd that was down at first does not hide a wrong password. */
static void log_failure(struct service *service, const struct error *error)
{
	struct error cause = {};
	size_t length = 0;

	for (const char *c = error->text; *c; c++)
		if (!isdigit((unsigned char)*c)) /* times and ports differ from try to try */
			cause.text[length++] = *c;
	if (json_object_get(service->logged, cause.text) ||
	    json_object_size(service->logged) >= LOGGED_FAILURES_LIMIT)
		return;
	json_object_set_new_nocheck(service->logged, cause.text, json_true());
	log_warning("%s; trying again", error->text);
}

static void note_outcome(struct service *service, int r, const struct error *error)
{
	service->member.denied = r == -EACCES;
	if (r == 0 && service->pause_ns > 0)
		log_info("in touch with etcd");
	if (r == 0) {
		service->pause_ns = 0;
		json_object_clear(service->logged);
		return;
	}
	log_failure(service, error);
	back_off(service, r);
	member_doubt(&service->member);
	if (!is_cut_off(r))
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

	service->logged = json_object();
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
	json_decref(service->logged);
	free(service->bar_reason);
}

/* Where passwords are in use, only the coordinator's can write the ledger. */
static bool can_lead(const struct cluster_settings *settings)
{
	return settings->password_files[ROLE_COORDINATOR] || !settings->password_files[ROLE_NODE];
}

/* Reads only the passwords that it needs: never the administrator's. */
static int open_service(struct service *service, struct session *session, struct error *error)
{
	const struct cluster_settings *settings = session->settings;
	struct login *node = &session->logins[ROLE_NODE];
	struct login *coordinator = &session->logins[ROLE_COORDINATOR];

	*service = (struct service){
		.session = session,
		.is_member = settings->safe_watts > 0,
		.is_candidate = settings->candidate && can_lead(settings),
		.member = { .session = session,
			    .login = node,
			    .node = session->node,
			    .lease.life_ns = settings->node_timeout_ns,
			    .agent = CLIENT_UNCONNECTED },
		.leader = { .session = session, .login = coordinator, .node = session->node },
	};
	if (!service->is_member && !can_lead(settings))
		return error_set(error, -EINVAL,
				 "there is nothing to do: set SafeShare under [cluster] to take a "
				 "grant, or CoordinatorPasswordFile to stand for election");
	if (service->is_member && login_read_password(node, error) < 0)
		return -EINVAL;
	if ((service->is_candidate || !service->is_member) &&
	    login_read_password(coordinator, error) < 0)
		return -EINVAL;
	return session_give_up_root(session, error) ?: session_open_gateway(session, error);
}

static int serve(const struct arguments *arguments)
{
	AUTO_CLOSE int signals = open_signals();
	AUTO_SESSION struct session session;
	struct service service;
	struct error error;
	const char *node;
	int r = session_load(&session, option_text(arguments, "config"),
			     option_text(arguments, "node"), &error);

	if (r < 0)
		return report_failure(r, &error);
	r = open_service(&service, &session, &error);
	if (r < 0)
		return report_failure(r, &error);
	node = session.node;
	if (!*node || strlen(node) > HOSTLIST_NAME_LIMIT_BYTES)
		return usage_error(arguments, "\"%.64s\" is not a node's name", node);
	if (!service.is_member)
		log_info("there is no SafeShare, so %s takes no grant", node);
	else if (site_find_node(&session.state.site, node) == NOT_IN_SITE)
		log_warning("%s is not in %s, so only the whole cluster's budget counts it", node,
			    session.layout_path);
	if (session.settings->candidate && !service.is_candidate)
		log_info("there is no CoordinatorPasswordFile, so %s does not stand for election",
			 node);
	session.gateway.persistent = false;
	sd_notify(0, "READY=1");
	run_service(&service, signals);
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
