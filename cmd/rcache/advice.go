package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/bundle"
	"rcache/verify"
)

// advice is the way out of the library's errors, which cannot name this program's commands and flags.
var advice = []struct {
	cause error
	text  string
}{
	{syscall.ENOSPC, noRoomAdvice},
	{syscall.EDQUOT, noRoomAdvice},
	{buildcache.ErrDamaged, "`rcache verify CACHE --repair --cache OTHER` mends a cache from another that has " +
		"a good copy, `rcache build` builds the package again, and `rcache yank` gives it up."},
	{buildcache.ErrOtherInputs, "`rcache build --refresh` gives a lock the hashes of today's recipes, " +
		"and builds them beside the old ones."},
	{bundle.ErrSourceBase, "Extract the earlier bundle there first, or make a whole bundle on the connected side: " +
		"run the same `rcache bundle create` with --whole."},
	{cache.ErrNoModes, "Choose a folder that has file modes. If only the package's readers can reach this place, " +
		"give --private."},
	{verify.ErrUnknownKey, "`rcache key trust FILE` trusts a public key."},
	{verify.ErrUnsigned, signAdvice},
	{verify.ErrTooFewSigners, signAdvice},
	{verify.ErrNoPublicKey, "`rcache key export` prints the public half of a key."},
	{verify.ErrNoPrivateKey, "`rcache key create` makes a key."},
	{verify.ErrNoOpenPGPForm, "Give with --key a key such as `rcache key create` makes."},
	{fetch.ErrNoDigest, "--no-checksum accepts a source that cannot be checked."},
	{fetch.ErrOffline, "Give a --mirror that has it, or leave out --offline."},
	{maintain.ErrNeedsForce, "--force replaces it."},
	{maintain.ErrIncomplete, "--deps none copies an entry without what it needs."},
	{maintain.ErrTooSlow, "Give a longer --hold."},
	{maintain.ErrEntriesGone, "Mount or restore it. If the entries are gone for good, `rcache verify CACHE --repair` " +
		"empties the index, and a prune then deletes their blobs."},
	{maintain.ErrNoneLocked, "If that is meant, add --max-size 0."},
}

const (
	noRoomAdvice = "Free some space there, or choose another place, and run the command again."
	baseAdvice   = "An earlier bundle that has the base will do, in a further --cache or in a cache that it was " +
		"copied to. Or make a whole bundle on the connected side: `rcache bundle create -o whole.zip %s`."
	signAdvice = "`rcache sign` adds a signature to the entries of a cache."
)

// adviceFor returns a line for each cause of err that has a known way out.
func adviceFor(err error) []string {
	if specs := withoutBase(err); len(specs) > 0 {
		return []string{fmt.Sprintf(baseAdvice, strings.Join(specs, " "))}
	}
	var lines []string
	for _, a := range advice {
		if errors.Is(err, a.cause) && !slices.Contains(lines, a.text) {
			lines = append(lines, a.text)
		}
	}
	return lines
}

// withoutBase returns a spec for each entry that err names because its delta has no base.
func withoutBase(err error) (specs []string) {
	switch err := err.(type) { //nolint:errorlint // errors.As would find only the first.
	case *buildcache.BaseError:
		return []string{err.Ref.Name + "/" + err.Ref.Hash}
	case interface{ Unwrap() error }:
		return withoutBase(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			specs = append(specs, withoutBase(cause)...)
		}
	}
	slices.Sort(specs)
	return slices.Compact(specs)
}
