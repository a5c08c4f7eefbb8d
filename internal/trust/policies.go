package trust

import (
	"errors"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/config"
	"rcache/internal/progress"
	"rcache/verify"
)

// Policies decide whose signatures count in each cache.
type Policies struct {
	Keyring Keyring

	rules    []config.Policy // of rcache.yaml, and each `signed: false` of mirrors.yaml
	reporter *progress.Reporter
	warned   sync.Map // the rules that were said to have no effect
}

// NewPolicies returns the policies of a home under a configuration.
func NewPolicies(home config.Home, c *config.Config, reporter *progress.Reporter) *Policies {
	rules := slices.Clone(c.Site.Policies)
	for _, m := range c.Mirrors {
		if !m.Unsigned {
			continue
		}
		for _, url := range slices.Compact([]string{m.Fetch.URL, m.Push.URL}) {
			rules = append(rules, config.Policy{At: m.At, Cache: url, Unsigned: true})
		}
	}
	return &Policies{Keyring: Keyring{Home: home, Site: c.Site}, rules: rules, reporter: reporter}
}

// OfCache adds to the user's keys what the configuration says about one cache. isAt reports whether that
// is at a location. Every file that has a say must be satisfied, so a user's cannot weaken a site's.
func (p *Policies) OfCache(keys verify.Policy, isAt func(location string) bool) (verify.Policy, error) {
	var bearing []config.Policy
	for _, rule := range p.rules {
		if rule.Cache != "" {
			if isAt(rule.Cache) {
				bearing = append(bearing, rule)
			}
			continue
		}
		// A file's rule for all caches yields to its own word on this one, and spares the home's cache.
		hasOwnWord := slices.ContainsFunc(bearing, func(own config.Policy) bool {
			return own.At.File == rule.At.File && (own.Unsigned || own.Signers != nil)
		})
		if !hasOwnWord && !isAt(p.Keyring.Home.Cache) {
			bearing = append(bearing, rule)
		}
	}
	return p.combine(keys, bearing)
}

func (p *Policies) combine(policy verify.Policy, bearing []config.Policy) (verify.Policy, error) {
	lenient := slices.IndexFunc(bearing, func(rule config.Policy) bool { return rule.Unsigned })
	strict := slices.IndexFunc(bearing, func(rule config.Policy) bool { return !rule.Unsigned })
	policy.AllowUnsigned = lenient >= 0 && strict < 0
	if lenient >= 0 && strict >= 0 {
		p.warnOfNoEffect(bearing[lenient], bearing[strict])
	}
	for _, rule := range bearing {
		if rule.Signers == nil {
			continue
		}
		quorum, err := Quorum(rule)
		if err != nil {
			return policy, err
		}
		policy.Quorums = append(policy.Quorums, quorum)
	}
	return policy, nil
}

func (p *Policies) warnOfNoEffect(lenient, strict config.Policy) {
	if _, again := p.warned.LoadOrStore(lenient.At, true); !again {
		p.reporter.Warnf("%s: signed: false has no effect, as %s asks for signatures in that cache",
			lenient.At, strict.At)
	}
}

// An InstalledCheck judges the pointer that an installed package was verified by.
type InstalledCheck func(pointer []byte, ref buildcache.Ref) (*buildcache.Manifest, error)

// InstalledCheck applies today's trust to installed packages. A tree does not say which cache
// a package came from, so one passes if it would from any of caches, or from an unlisted one.
func (p *Policies) InstalledCheck(caches buildcache.Set) (InstalledCheck, error) {
	keys, err := p.Keyring.Policy()
	if err != nil {
		return nil, err
	}
	unlisted, err := p.OfCache(keys, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	policies := []verify.Policy{unlisted}
	for _, c := range caches {
		// Those that ask for signatures go first, as only they can tell that one is bad.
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
