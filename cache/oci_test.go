package cache_test

import (
	"path"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/cache/cachetest"
	"rcache/internal/testenv"
)

func repositoryFor(t *testing.T) string { return "test/" + strings.ToLower(path.Base(t.Name())) }

func TestRegistryConforms(t *testing.T) {
	for name, settings := range map[string][]string{"WithDeletions": {testenv.Deletions}, "WithoutDeletions": nil} {
		t.Run(name, func(t *testing.T) {
			server := testenv.StartRegistry(t, settings...)
			cachetest.Run(t, func(t *testing.T) cache.Store { return open(t, server.URL(repositoryFor(t))) })
		})
	}
}
