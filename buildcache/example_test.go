package buildcache_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Push a tree, find it by name, and unpack it for another prefix.
func Example() {
	ctx, work := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(work)
	built, installed := must(os.MkdirTemp(work, "built")), must(os.MkdirTemp(work, "installed"))
	_ = os.WriteFile(filepath.Join(built, "tool.pc"), []byte("prefix="+built), 0o644)

	key := must(verify.GenerateKey())
	shared := &buildcache.Cache{
		Store:  must(cache.Open(filepath.Join(work, "cache"), cache.Options{})),
		Policy: verify.Policy{Trusted: []*verify.PublicKey{key.Public()}},
	}
	node := &spec.Node{
		Name:    "tool",
		Version: spec.MustVersion("1.0"),
		Arch:    spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"},
	}
	must(shared.Push(ctx, buildcache.Package{Dir: built, Node: node}, key, buildcache.Transfer{}))

	anyMachine := func(*buildcache.Manifest) error { return nil }
	entry := must(buildcache.Set{shared}.Newest(ctx, spec.MustParse("tool@1:"), anyMachine))
	pull := must(entry.Prepare(ctx, func(p buildcache.Prefix) string {
		if p.Role == buildcache.OwnPrefix {
			return "/opt/tool"
		}
		return p.Path
	}))
	if err := pull.Unpack(ctx, installed, buildcache.Transfer{}); err != nil {
		fmt.Println(err)
	}
	fmt.Println(string(must(os.ReadFile(filepath.Join(installed, "tool.pc")))))
	// Output: prefix=/opt/tool
}
