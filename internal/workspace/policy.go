package workspace

import (
	"errors"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/config"
	"rcache/internal/trust"
	"rcache/verify"
)

// policyFor adds to the user's keys what rcache.yaml says about c. Every file
// that has a say must be satisfied, so a user's cannot weaken a site's.
func (w *Workspace) policyFor(c *buildcache.Cache, keys verify.Policy) (verify.Policy, error) {
	var bearing []config.Policy
	for _, p := range slices.Concat(w.Config.Site.Policies, w.mirrorPolicies()) {
		hasOwnWord := slices.ContainsFunc(bearing, func(own config.Policy) bool {
			return own.At.File == p.At.File && (own.Unsigned || own.Signers != nil)
		})
		if p.Cache != "" && w.isAt(c, p.Cache) || p.Cache == "" && !hasOwnWord && !w.isAt(c, w.Home.Cache) {
			bearing = append(bearing, p)
		}
	}
	return w.combine(keys, bearing...)
}

func (w *Workspace) combine(policy verify.Policy, bearing ...config.Policy) (verify.Policy, error) {
	lenient := slices.IndexFunc(bearing, func(p config.Policy) bool { return p.Unsigned })
	strict := slices.IndexFunc(bearing, func(p config.Policy) bool { return !p.Unsigned })
	policy.AllowUnsigned = lenient >= 0 && strict < 0
	if lenient >= 0 && strict >= 0 {
		type warned struct{ sync.Map }
		places, _ := once(w, func() (*warned, error) { return &warned{}, nil })
		if _, again := places.LoadOrStore(bearing[lenient].At, true); !again {
			w.Progress().Warnf("%s: signed: false has no effect, as %s asks for signatures in that cache", bearing[lenient].At, bearing[strict].At)
		}
	}
	for _, p := range bearing {
		if p.Signers == nil {
			continue
		}
		quorum, err := trust.Quorum(p)
		if err != nil {
			return policy, err
		}
		policy.Quorums = append(policy.Quorums, quorum)
	}
	return policy, nil
}

// An InstalledCheck judges the pointer that an installed package was verified by.
type InstalledCheck func(pointer []byte, ref buildcache.Ref) (*buildcache.Manifest, error)

// InstalledCheck applies today's trust to installed packages. A tree does not say
// which cache a package came from, so one passes if it would from any cache.
func (w *Workspace) InstalledCheck() (InstalledCheck, error) {
	caches, err := w.openCaches(slices.Concat(w.Options.Caches, w.configuredCaches()))
	if err != nil {
		return nil, err
	}
	keys, err := w.Policy()
	if err != nil {
		return nil, err
	}
	general := slices.DeleteFunc(slices.Clone(w.Config.Site.Policies), func(p config.Policy) bool { return p.Cache != "" })
	elsewhere, err := w.combine(keys, general...)
	if err != nil {
		return nil, err
	}
	policies := []verify.Policy{elsewhere}
	for _, c := range caches {
		// Those that ask for signatures go first: only they can tell that one is bad.
		if c.Policy.AllowUnsigned {
			policies = append(policies, c.Policy)
		} else {
			policies = slices.Insert(policies, 0, c.Policy)
		}
	}
	return func(pointer []byte, ref buildcache.Ref) (*buildcache.Manifest, error) {
		var refusal error
		for _, policy := range policies {
			manifest, err := buildcache.OpenRecordedPointer(pointer, ref, policy)
			if err == nil || errors.Is(err, verify.ErrBadSignature) {
				return manifest, err
			}
			if refusal == nil || errors.Is(refusal, verify.ErrUnknownKey) {
				refusal = err
			}
		}
		return nil, refusal
	}, nil
}
