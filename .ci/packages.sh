# Functions that install what is missing, and nothing else.

# debian_packages NAME...
debian_packages() {
	[ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" -lt $# ] || return 0
	# An unrelated source that is down must not stop us; install fails if ours is.
	apt-get update || true
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 \
		install -y -q --no-install-recommends "$@"
}

# conda_packages PREFIX SPEC...
conda_packages() {
	prefix=$1
	shift
	[ "$(cat "$prefix/.specs" 2>/dev/null)" != "$*" ] || return 0
	rm -rf "$prefix"
	micromamba create -y -q -p "$prefix" -c conda-forge "$@"
	echo "$*" >"$prefix/.specs"
}
