# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Debian's archive, for the tools that fill the cache. Whoever sources this defines die().
# shellcheck disable=SC2034 # they use these

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ballast-guest
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
declare -A suites=([5.10]=bullseye [6.1]=bookworm [6.12]=trixie [backports]=trixie-backports
	[6.1-arm64]=bookworm [6.12-arm64-16k]=trixie)

# apt reads its own sources, whichever of the two formats they are in.
debian_mirror() {
	local mirror=${BALLAST_MIRROR:-}

	# shellcheck disable=SC2016 # apt expands these
	[[ $mirror ]] || mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
		awk '$1 ~ /^(bullseye|bookworm|trixie|forky|sid|(old)*stable|testing)$/ &&
			$2 == "main" && !found++ { print $3 }')
	[[ $mirror ]] || die "apt has no Debian mirror configured; name one in BALLAST_MIRROR"
	echo "$mirror"
}

# open_suite SUITE [ARCH [deb-src [COMPONENTS]]]: reads its package lists into this directory, so that the
# machine's stay as they are and root is not needed. The functions below then use that suite.
open_suite() {
	local suite=$1 arch=${2:-amd64} mirror

	mirror=$(debian_mirror) || exit
	apt_options=(-oDir::Etc::SourceList="$PWD/sources.list" -oDir::Etc::SourceParts=/nonexistent
		-oDir::State::Lists="$PWD/lists" -oDir::State::status=/dev/null
		-oDir::Cache::pkgcache= -oDir::Cache::srcpkgcache= -oAcquire::Languages=none
		-oAcquire::Retries=3 -oAPT::Architecture="$arch" -oAPT::Sandbox::User="$(id -un)")
	echo "guest: downloading from Debian $suite at $mirror" >&2
	mkdir -p lists/partial
	echo "${3:-deb} [arch=$arch signed-by=$keyring] $mirror $suite ${4:-main}" >sources.list
	apt-get -qq "${apt_options[@]}" --error-on=any update ||
		die "cannot read $suite from $mirror; name another mirror in BALLAST_MIRROR"
}

# dependencies_of PACKAGE REGEX: those of its direct dependencies that match.
dependencies_of() {
	apt-cache "${apt_options[@]}" depends "$1" | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'
}

# unpack_packages DIRECTORY PACKAGE...: their files only, without what they depend on.
unpack_packages() {
	local package

	apt-get -qq "${apt_options[@]}" download "${@:2}" || die "cannot download ${*:2}"
	for package in *.deb; do
		dpkg -x "$package" "$1"
		rm "$package"
	done
}
