package trust

import (
	"io"
	"testing"

	"rcache/internal/config"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/verify"
)

func TestEveryFileWithASayMustAllowUnsignedEntries(t *testing.T) {
	site := recipe.Pos{File: "site.yaml"}
	user := recipe.Pos{File: "user.yaml"}
	for name, c := range map[string]struct {
		rules []config.Policy
		cache string
		want  bool
	}{
		"no rule":         {nil, "a", false},
		"its own rule":    {[]config.Policy{{At: user, Cache: "a", Unsigned: true}}, "a", true},
		"another's rule":  {[]config.Policy{{At: user, Cache: "b", Unsigned: true}}, "a", false},
		"a site objects":  {[]config.Policy{{At: user, Cache: "a", Unsigned: true}, {At: site}}, "a", false},
		"a site's excuse": {[]config.Policy{{At: site, Cache: "a", Unsigned: true}, {At: site}}, "a", true},
		"the home's own":  {[]config.Policy{{At: user, Cache: "home", Unsigned: true}, {At: site}}, "home", true},
	} {
		settings := &config.Config{Site: config.Site{Policies: c.rules}}
		policies := NewPolicies(config.Home{Cache: "home"}, settings, progress.New(io.Discard))
		policy, err := policies.OfCache(verify.Policy{}, func(location string) bool { return location == c.cache })
		if err != nil || policy.AllowUnsigned != c.want {
			t.Errorf("%s: unsigned entries are allowed: %v, %v", name, policy.AllowUnsigned, err)
		}
	}
}
