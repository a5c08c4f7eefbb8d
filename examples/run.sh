#!/bin/sh
# Takes the recipe "hello" from its source to a relocated program at a site that
# has only the cache and a public key. It needs a C compiler. In a checkout it also
# needs Go, and leaves bin/rcache behind. RCACHE names another program to use.
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ -n "${RCACHE:-}" ]; then
	RCACHE=$(realpath -e "$(command -v "$RCACHE" || echo "$RCACHE")")
elif [ ! -e "$top/go.mod" ]; then # a release, which has this folder in share/doc/rcache
	RCACHE=$top/../../../bin/rcache
else
	RCACHE=$top/bin/rcache
	echo "Compiling $RCACHE"
	(cd "$top" && CGO_ENABLED=0 go build -o "$RCACHE" ./cmd/rcache)
fi

rcache() {
	printf '\n$ rcache %s\n' "$*" >&2
	"$RCACHE" "$@"
}

cd "$work"
ln -s "$top/examples/repo" recipes
export SPACK_DISABLE_LOCAL_CONFIG=1 TMPDIR="$work"

export RCACHE_HOME="$work/builder"
rcache mirror create --repo recipes -d mirror -D hello
rcache key create
rcache key export >builder.pub
rcache build --repo recipes --mirror mirror --offline --cache cache hello

# Nothing of the build is left for the program to lean on.
rm -rf builder mirror

export RCACHE_HOME="$work/site"
rcache key trust builder.pub
rcache install --cache cache --root software hello
prefix=$(rcache location --root software hello)

printf '\n$ %s\n' "$prefix/bin/hello" >&2
"$prefix/bin/hello"
