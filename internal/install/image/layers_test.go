package image

import (
	"fmt"
	"slices"
	"testing"

	"rcache/buildcache"
	"rcache/internal/install/tree"
	"rcache/spec"
)

func itemOf(name, hash string) *tree.Item {
	manifest := buildcache.Manifest{Ref: buildcache.Ref{Name: name, Version: spec.MustVersion("1"), Hash: hash}}
	return &tree.Item{Entry: &buildcache.Entry{Manifest: manifest}}
}

func TestManyPackagesShareLayersThatAnUpdateLeavesAlone(t *testing.T) {
	const room = mostLayers - 1
	stack := func(count int, hashOfFirst string) (layers []string) {
		var items []*tree.Item
		for i := range count {
			items = append(items, itemOf(fmt.Sprint("package", i), fmt.Sprintf("%032d", i)))
		}
		items[0] = itemOf("package0", hashOfFirst)
		packed := 0
		for _, group := range groupPackages(items, room) {
			var hashes []string
			for _, item := range group {
				hashes = append(hashes, item.Hash)
			}
			packed += len(group)
			layers = append(layers, fmt.Sprint(hashes))
		}
		if packed != count || len(layers) > room {
			t.Fatalf("%d of %d packages are in %d layers", packed, count, len(layers))
		}
		return layers
	}
	const old, updated = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
	for _, count := range []int{3, room - 1, 600} {
		before := stack(count, old)
		changes := map[string][]string{"update": stack(count, updated), "addition": stack(count+1, old)}
		for change, after := range changes {
			changed := slices.DeleteFunc(after, func(layer string) bool { return slices.Contains(before, layer) })
			if len(changed) != 1 {
				t.Errorf("an %s among %d packages changes %d layers", change, count, len(changed))
			}
		}
	}
}
