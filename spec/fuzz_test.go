package spec_test

import (
	"bytes"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

func FuzzLockIsWrittenAsItIsRead(f *testing.F) {
	arch := spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64"}
	version, _ := spec.ParseVersion("1.2")
	library := &spec.Node{Name: "library", Namespace: "site", Version: version, Arch: arch}
	library.External = &spec.External{Prefix: "/usr"}
	app := &spec.Node{Name: "app", Namespace: "site", Version: version, Arch: arch}
	app.Deps = []spec.Dep{{Node: library, Types: spec.Link}}
	app.Variants = app.Variants.With(spec.SingleVariant("mode", "fast"))
	spec.HashNodes(app)
	seed, err := json.Marshal(&spec.Lock{Roots: []spec.Root{{Spec: &spec.Spec{Name: "app"}, Node: app}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var written [2][]byte
		for i := range written {
			lock, err := spec.ParseLock(data)
			if err != nil && i == 0 {
				return
			}
			if err == nil {
				data, err = json.Marshal(lock)
			}
			if written[i] = data; err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(written[0], written[1]) {
			t.Errorf("%s\nbecame\n%s", written[0], written[1])
		}
	})
}
