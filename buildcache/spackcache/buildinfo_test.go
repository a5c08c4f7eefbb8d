package spackcache

import (
	"testing"

	"rcache/buildcache"
	"rcache/spec"
)

func TestUnstatedDependencyIsPlacedUnderTheOldNameOfItsCompiler(t *testing.T) {
	const (
		appHash = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
		libHash = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
		folder  = "/opt/linux-debian12-x86_64/clang-15.0.7/"
		built   = `"version": "1", "arch": {"platform": "linux", "platform_os": "debian12", "target": "x86_64"},
 "compiler": {"name": "clang", "version": "15.0.7"}`
	)
	var app spec.Node
	err := app.UnmarshalJSON([]byte(`{"spec": {"_meta": {"version": 4}, "nodes": [
{"name": "app", "hash": "` + appHash + `", ` + built + `,
 "dependencies": [{"name": "lib", "hash": "` + libHash + `", "parameters": {"deptypes": ["run"], "virtuals": []}}]},
{"name": "lib", "hash": "` + libHash + `", ` + built + `}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	info := buildInfo{Root: "/opt", HashToPrefix: map[string]string{appHash: folder + "app-1-" + appHash}}
	prefixes, err := info.prefixes(&app)
	if got, want := pathOf(prefixes, buildcache.DependencyPrefix), folder+"lib-1-"+libHash; got != want || err != nil {
		t.Errorf("the dependency is at %q (%v), want %q", got, err, want)
	}
}
