# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Mistakes in setting up etcd and its passwords, each of which must be named with its remedy, and
# ballast cluster roles. A test has a real etcd of one member to itself.

bats_require_minimum_version 1.5.0
load cluster

setup() {
	SITE=$(mktemp -d)
	start_simulator https <(echo 'Entity=n[1-2] Type=Node IdleWatts=110 MaxWatts=400 DownWatts=0 PowerSaveWatts=0')
	read -ra PORTS < <(simulator ports)
	TLS=https://127.0.0.1:${PORTS[0]} PEER=http://127.0.0.1:${PORTS[3]} PLAIN=http://127.0.0.1:${PORTS[6]}
	write_settings direct "${PORTS[0]}"
	cd "$SITE" || return
}

teardown() {
	stop_site
}

is_healthy() {
	curl -sS --noproxy '*' --insecure --cert node.crt --key node.key "$TLS/health" | grep -q true
}

# start_lone_etcd [CERTIFICATE [LINE]]: from a --config-file, whose last line is that one.
start_lone_etcd() {
	cat >etcd.yml <<-END
		data-dir: $SITE/data
		listen-client-urls: $TLS${PLAIN:+,$PLAIN}
		advertise-client-urls: $TLS
		listen-peer-urls: $PEER
		heartbeat-interval: 10
		election-timeout: 100
		bcrypt-cost: 4
		client-transport-security: {cert-file: ${1:-etcd}.crt, key-file: ${1:-etcd}.key,
		  client-cert-auth: true, trusted-ca-file: ca.crt}
		${2-enable-grpc-gateway: true}
	END
	start etcd etcd --config-file etcd.yml
	wait_for is_healthy
}

start_with_authentication() {
	start_lone_etcd
	cluster roles --apply passwords --enable
}

# with SETTINGS COMMAND...: they replace those of the same keys.
with() {
	local setting

	tr -s ' ' '\n' <direct.conf >try.conf
	for setting in $1; do
		sed -i "/^${setting%%=*}=/d" try.conf
		[[ $setting == *= ]] || echo "$setting" >>try.conf
	done
	ballast cluster "${@:2}" --config try.conf
}

# refused STATUS SETTINGS REGEX: what ballast cluster status says.
refused() {
	run "-$1" with "$2" status
	assert_matches "$output" "$3"
}

# save FORMAT [ARGUMENT]...: as the file "password".
save() {
	rm -f password
	# shellcheck disable=SC2059 # the caller's
	(umask 077 && printf "$@" >password)
}

@test "a server certificate with only serverAuth, or only clientAuth, is named" {
	PLAIN='' # through which a newer gateway may reach etcd
	make_certificate server ca -addext extendedKeyUsage=serverAuth
	start_lone_etcd server
	refused 1 '' 'gateway cannot reach etcd itself.*both serverAuth and clientAuth'
	stop KILL etcd
	make_certificate client ca -addext extendedKeyUsage=clientAuth
	start_lone_etcd client
	refused 1 '' "issue etcd's certificate for both serverAuth and clientAuth"
}

@test "a gateway that is off, as under --config-file on 3.4, is named, even if another member is down" {
	local line='enable-grpc-gateway: false' version

	version=$(etcd --version)
	[[ $version != *'etcd Version: 3.4.'* ]] || line=''
	start_lone_etcd etcd "$line"
	refused 1 '' '404.*--config-file needs "enable-grpc-gateway: true"'
	for _ in {1..5}; do # the first to be tried is picked by chance
		refused 1 "Endpoints=$TLS,https://127.0.0.1:${PORTS[1]}" enable-grpc-gateway
	done
}

@test "a wrong endpoint is named, and a password in it is not shown" {
	local bare='CAFile= CertFile= KeyFile='

	refused 1 '' 'check that etcd runs'
	start_lone_etcd
	refused 1 "$bare Endpoints=$PEER" 'check that this is the client port'
	refused 1 "$bare Endpoints=$PLAIN/v3" 'client URL has no path'
	refused 1 "$bare Endpoints=${TLS/https/http}" 'write https://'
	refused 1 "Endpoints=${PLAIN/http/https}" 'that port does not speak TLS'
	refused 1 "Endpoints=${TLS/127.0.0.1/localhost}" 'add that name to the subjectAltName'
	refused 1 "Endpoints=https://me:secret@127.0.0.1:${PORTS[1]}" "etcd at https://127.0.0.1:${PORTS[1]}: "
	refused 2 "Endpoints=me:secret@127.0.0.1:${PORTS[1]}" "\"127.0.0.1:${PORTS[1]}\" is not a URL"
}

@test "each mistake in the client's certificates is named" {
	make_certificate other other
	make_certificate foreign other
	make_certificate server ca -addext extendedKeyUsage=serverAuth
	openssl pkey -in node.key -aes128 -passout pass:secret >locked.key
	start_lone_etcd
	refused 1 CAFile=other.crt "set CAFile to the authority that signed etcd's"
	refused 1 CAFile=layout.conf 'CAFile must hold certificates in PEM'
	refused 1 'CertFile= KeyFile=' 'wants a client certificate: set CertFile and KeyFile'
	refused 1 'CertFile=foreign.crt KeyFile=foreign.key' 'refuses CertFile.*--trusted-ca-file'
	refused 1 'CertFile=server.crt KeyFile=server.key' 'refuses CertFile.*allow clientAuth'
	refused 1 KeyFile=server.key "KeyFile that certificate's key"
	refused 1 KeyFile=locked.key '^ballast: .*with no passphrase'
}

@test "passwords with authentication off give a warning, and no passwords with it on the remedy" {
	start_lone_etcd
	save 'secret\n'
	run -0 with AdminPasswordFile=password cap 5kW
	assert_contains "$output" 'authentication off, so AdminPasswordFile is not used, and any node can set'
	run -0 with "AdminPasswordFile=password CAFile= CertFile= KeyFile= Endpoints=$PLAIN" status
	assert_contains "$output" 'passwords go to etcd unencrypted'

	cluster roles --apply passwords --enable
	refused 1 '' 'etcd has authentication on; set ReaderPasswordFile under \[cluster\]'
	run -1 cluster cap 5kW
	assert_contains "$output" 'etcd has authentication on; set AdminPasswordFile'
	run -0 with ReaderPasswordFile=passwords/reader.password status
	assert_contains "$output" 'no node leads; only one with a CoordinatorPasswordFile can'
}

@test "a wrong password, a certificate with a CN and a missing permission are named" {
	start_with_authentication
	save 'secret\n'
	refused 1 ReaderPasswordFile=password 'etcd has no user ballast/default/reader with the password in .*password; put'
	assert_lacks "$output" secret

	make_certificate named ca -subj /CN=n1
	refused 1 'ReaderPasswordFile=passwords/reader.password CertFile=named.crt KeyFile=named.key' \
		'issue CertFile with no CN'

	etcd_call root auth/user/revoke '{"name":"ballast/default/reader","role":"ballast/default/reader"}'
	refused 1 ReaderPasswordFile=passwords/reader.password \
		'does not permit .* ballast/default/reader; mend its role with ballast cluster roles'
}

@test "tokens that have expired as they are given are named" {
	openssl rand -hex 32 >jwt.key
	start_lone_etcd etcd $'enable-grpc-gateway: true\nauth-token: jwt,sign-method=HS256,priv-key=jwt.key,ttl=-1m'
	cluster roles --apply passwords --enable
	refused 1 ReaderPasswordFile=passwords/reader.password 'refuses each new token .*--auth-token'
}

@test "the daemon logs a wrong password, though etcd was down at first" {
	start_with_authentication
	stop TERM etcd
	save 'secret\n'
	SITE_SETTINGS=NodeTimeout=3s write_settings direct "${PORTS[0]}"
	DIRECT=1 start_member n1 'SafeShare=120 NodePasswordFile=password'
	wait_for grep -q 'check that etcd runs' logs/n1
	start_lone_etcd
	wait_for grep -q 'etcd has no user ballast/default/node/n1 with the password' logs/n1
}

@test "a password file reads the same however it was saved" {
	local format

	start_with_authentication
	for format in '%s' '%s\r\n' '\xef\xbb\xbf%s\r\n' '\n %s \t\n\n' '%s\r'; do
		save "$format" "$(<passwords/reader.password)"
		with ReaderPasswordFile=password status
	done
	chmod 640 password
	with 'ReaderPasswordFile=absent AdminPasswordFile=passwords/admin.password' status
	with ReaderPasswordFile=password status
}

@test "a password file that is unfit is refused before etcd is asked, and is not quoted" {
	refused 2 ReaderPasswordFile=password 'ReaderPasswordFile: .*password: No such file.*ballast cluster roles'
	refused 2 ReaderPasswordFile=logs 'Is a directory'
	save '\xef\xbb\xbf\r\n'
	refused 2 ReaderPasswordFile=password 'password is empty'
	save 'secret%4091s' ''
	refused 2 ReaderPasswordFile=password 'over the limit of 4096 bytes'
	save '\xff\xfes\0e\0'
	refused 2 ReaderPasswordFile=password 'save it as UTF-8'
	save 'admin\nsecret\n'
	refused 2 ReaderPasswordFile=password 'has several lines'
	assert_lacks "$output" secret
	save 'secret\n'
	chmod 644 password
	refused 2 ReaderPasswordFile=password 'open to every user, with mode 644; run chmod o='
	run -2 with 'SafeShare=120 NodePasswordFile=password' serve
	assert_contains "$output" 'NodePasswordFile: '
	run -2 with NodePasswordFile=password serve
	assert_contains "$output" 'there is nothing to do'
	rm password
	mkfifo password
	refused 2 ReaderPasswordFile=password 'password is empty'
}

@test "roles prints the users, with no etcd" {
	run -0 cluster roles --nodes n2
	assert_contains "$output" "etcdctl role grant-permission 'ballast/default/node/n2' readwrite '/ballast/default/reports/n2'"$'\n'
	assert_contains "$output" "readwrite '/ballast/default/grants/' --prefix"
	assert_lacks "$output" n1
	output_matches "role add 'ballast/it'.''s/admin'" with "Name=it's" roles
	assert_equal "$(cluster roles --json | json '.[].password_file' | xargs)" \
		"$(echo {coordinator,admin,reader,node-n1,node-n2}.password)"
	run -2 with Name=default/reports roles
	assert_contains "$output" 'no slash'
	run -2 cluster roles --enable
	run -2 cluster roles --nodes n3
}

@test "roles can be repeated, adds nodes, and takes back what a user should not have" {
	local before

	start_lone_etcd
	output_matches '4 made.*Authentication is off' cluster roles --apply passwords --nodes n1
	output_matches '1 made, 0 changed, 4 unchanged.*is on' cluster roles --apply passwords --nodes n1 --enable
	assert_equal "$(stat -c %a passwords passwords/* | xargs)" '700 600 600 600 600 600'
	before=$(cat passwords/node-n1.password passwords/admin.password)
	mv passwords/node-n1.password handed-out
	run -0 --separate-stderr cluster roles --apply passwords --enable --json
	assert_equal "$(json .made .changed .unchanged .authentication <<<"$output" | xargs)" '1 0 4 true'
	mv -n handed-out passwords/node-n1.password
	assert_equal "$(cat passwords/node-n1.password passwords/admin.password)" "$before"

	etcd_call root auth/user/grant '{"user":"ballast/default/node/n1","role":"ballast/default/admin"}'
	etcd_call root auth/role/grant \
		"{\"name\":\"ballast/default/node/n2\",\"perm\":{\"permType\":\"WRITE\",\"key\":$(etcd_key orders)}}"
	output_matches '0 made, 2 changed, 3 unchanged' cluster roles --apply passwords
	output_matches 'permission denied' etcd_call node-n1 kv/put "{\"key\":$(etcd_key orders)}"
	output_matches 'permission denied' etcd_call node-n2 kv/put "{\"key\":$(etcd_key orders)}"
}

@test "roles changes nothing without root's password, or if a file is unfit" {
	start_lone_etcd
	mkdir passwords
	install -m 600 /dev/null passwords/node-n2.password
	run -2 cluster roles --apply passwords
	assert_contains "$output" 'node-n2.password is empty'
	output_is node-n2.password ls passwords
	output_lacks ballast etcd_call nobody auth/role/list '{}'

	rm passwords/node-n2.password
	etcd_call nobody auth/user/add '{"name":"root","password":"secret"}'
	run -2 cluster roles --apply passwords --enable
	assert_contains "$output" 'etcd has a user root already; put its password in passwords/root.password'
	save 'secret\n'
	mv password passwords/root.password
	cluster roles --apply passwords --enable
	run -1 cluster roles --apply elsewhere
	assert_contains "$output" 'elsewhere/root.password is missing'
	[[ ! -e elsewhere ]]
	echo other >passwords/root.password
	run -1 cluster roles --apply passwords
	assert_contains "$output" 'root.password is wrong'
}
