package buildcache

import (
	"bytes"
	"errors"
	"sync"
	"testing"

	"rcache/verify"
)

func TestSignersAtOnceLoseNoSignature(t *testing.T) {
	f := newFixture(t, t.TempDir())
	entry := f.push(f.tree("zlib@1", "content"))
	quorum := verify.Quorum{Threshold: 8}
	var signing sync.WaitGroup
	for range quorum.Threshold {
		key, err := verify.GenerateKey()
		f.check(err)
		quorum.Keys = append(quorum.Keys, key.Public())
		signing.Go(func() {
			if _, err := entry.Sign(t.Context(), key); err != nil {
				t.Error(err)
			}
		})
	}
	signing.Wait()
	f.Policy.Quorums = []verify.Quorum{quorum}
	_, err := f.install(entry.Ref)
	f.check(err)
}

func TestSigningKeepsWhatItDoesNotKnowAndNeverGoesBack(t *testing.T) {
	f := newFixture(t, t.TempDir())
	entry := f.push(f.tree("zlib@1", "content"))
	later := []byte(`"timestamp":{"by":"a later release"}`)
	f.check(f.put(t.Context(), entry.pointerKey(), bytes.Replace(entry.Pointer, []byte(`"sig"`), append(later, `,"sig"`...), 1)))
	key, err := verify.GenerateKey()
	f.check(err)
	signed, err := entry.Sign(t.Context(), key)
	f.check(err)
	if stored := f.read(entry.pointerKey()); !bytes.Contains(stored, later) || !signed.SignedBy(key.Public()) || !signed.SignedBy(f.key.Public()) {
		t.Errorf("something is lost from %s", stored)
	}

	f.push(f.tree("zlib@1", "mended"))
	if _, err := entry.Sign(t.Context(), key); !errors.Is(err, ErrReplaced) {
		t.Errorf("signing a replaced entry: %v", err)
	}
	if content, err := f.install(entry.Ref); content != "mended" {
		t.Errorf("installed %q, %v", content, err)
	}
}
