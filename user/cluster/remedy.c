// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/remedy.h"

#define GATEWAY_CERTIFICATE                                                                     \
	"etcd's gateway cannot reach etcd itself, to which it shows the server's certificate: " \
	"issue that for both serverAuth and clientAuth, from an authority in etcd's "           \
	"--trusted-ca-file, and restart etcd"

/* By a part of the answer. Statuses differ between etcd's versions, and these words do not. */
static const struct {
	const char *symptom, *remedy;
} answers[] = {
	{ "CommonName of client",
	  "with authentication on, etcd's gateway refuses a client certificate that has a common "
	  "name: issue CertFile with no CN in its subject" },
	{ "connection closed", GATEWAY_CERTIFICATE },
	{ "connection error", GATEWAY_CERTIFICATE },
	{ "server preface", GATEWAY_CERTIFICATE },
	{ "request to an HTTPS server", "that port speaks TLS: write https:// in Endpoints" },
	{ "DNS rebinding", "add that host's name to etcd's --host-whitelist, or use https://" },
	{ "database space exceeded",
	  "etcd is full: compact and defragment it, run etcdctl alarm disarm, and give it "
	  "--auto-compaction-retention=10m" },
	{ "too many operations in txn", "raise etcd's --max-txn-ops to 128, its default" },
	{ "request is too large", "raise etcd's --max-request-bytes" },
	{ "etcdserver: no leader", "most of etcd's members must be up, and in touch" },
	{ "etcdserver: request timed out", "most of etcd's members must be up, and in touch" },
};

static const char *remedy_for_answer(const char *endpoint, long status, const char *message)
{
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
		if (strstr(message, answers[i].symptom))
			return answers[i].remedy;
	if (status != 404)
		return NULL;
	if (strchr(strstr(endpoint, "//") + 2, '/'))
		return "etcd's client URL has no path: leave that out of Endpoints";
	return "no JSON gateway answers there: etcd 3.4 with --config-file needs "
	       "\"enable-grpc-gateway: true\" in that file. Otherwise check that this is the "
	       "client "
	       "port, usually 2379, of etcd 3.4 or newer";
}

static const char *remedy_for_server_certificate(const char *message)
{
	if (strstr(message, "subject name"))
		return "add that name to the subjectAltName of etcd's certificate, or write one of "
		       "its names in Endpoints";
	if (strstr(message, "purpose"))
		return "issue etcd's certificate for both serverAuth and clientAuth";
	if (strstr(message, "expired") || strstr(message, "not yet valid"))
		return "renew etcd's certificate, or set this machine's clock";
	return "set CAFile to the authority that signed etcd's certificate";
}

/* TLS 1.3 refuses a client after the handshake, and the reset that follows can hide the alert. */
static const char *remedy_for_hang_up(const struct cluster_settings *settings, const char *endpoint,
				      const struct transfer *transfer, const char *message)
{
	if (!transfer->new_connection || transfer->status)
		return NULL;
	if (skip_prefix(endpoint, "http://"))
		return "unless etcd has just stopped, that port speaks TLS: write https:// in "
		       "Endpoints";
	if (!transfer->handshake_done && !strstr(message, "alert"))
		return "unless etcd has just stopped, that port does not speak TLS: give etcd "
		       "--cert-file and an https:// client URL";
	if (!settings->cert_file)
		return "etcd probably wants a client certificate: set CertFile and KeyFile";
	return "etcd probably refuses CertFile: it must be in date, allow clientAuth, and come "
	       "from "
	       "an authority in etcd's --trusted-ca-file";
}

const char *remedy_for(const struct cluster_settings *settings, const char *endpoint,
		       const struct transfer *transfer, const char *message)
{
	switch (transfer->outcome) {
	case CURLE_OK:
		return remedy_for_answer(endpoint, transfer->status, message);
	case CURLE_URL_MALFORMAT:
	case CURLE_COULDNT_RESOLVE_HOST:
		return "check the host and the port in Endpoints";
	case CURLE_COULDNT_CONNECT:
		return "check that etcd runs, and has that address in --listen-client-urls";
	case CURLE_OPERATION_TIMEDOUT:
		return "check that no firewall is in the way, and that most of etcd's members are "
		       "up";
	case CURLE_SSL_CACERT_BADFILE:
		return "CAFile must hold certificates in PEM";
	case CURLE_SSL_CERTPROBLEM:
		return "CertFile must hold a certificate in PEM, and KeyFile that certificate's "
		       "key, "
		       "with no passphrase";
	case CURLE_PEER_FAILED_VERIFICATION:
		return remedy_for_server_certificate(message);
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_GOT_NOTHING:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
		return remedy_for_hang_up(settings, endpoint, transfer, message);
	default:
		return NULL;
	}
}
