package buildcache

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"

	"rcache/spec"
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

func TestMergingLeavesOutASignatureThatWouldSpoilTheEntry(t *testing.T) {
	f := newFixture(t, t.TempDir())
	entry := f.push(f.tree("zlib@1", "content"))
	second, err := verify.GenerateKey()
	f.check(err)
	f.Policy.Trusted = append(f.Policy.Trusted, second.Public())
	forged := *entry
	forged.Pointer, err = pointer{entry.Payload(), []verify.Signature{{KeyID: second.Public().ID(), Sig: []byte("junk")}}}.encode()
	f.check(err)
	_, err = entry.MergeSignatures(t.Context(), &forged)
	f.check(err)
	_, err = f.install(entry.Ref)
	f.check(err)
}

func FuzzOnlyTheSignedManifestIsOpened(f *testing.F) {
	key, err := verify.GenerateKey()
	if err != nil {
		f.Fatal(err)
	}
	ref := Ref{"zlib", spec.MustVersion("1"), strings.Repeat("a", hashLength)}
	seed, err := signManifest(&Manifest{Kind: manifestKind, Ref: ref, Withdrawn: "signed"}, key)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(`{"payload":"e30=","signatures":[null,{"keyid":"a","identity":{"issuer":"i"},"bundle":{},"later":1}]}`))
	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := OpenPointer(data, ref, policy); err == nil && m.Withdrawn != "signed" {
			t.Errorf("opened %+v", m)
		}
		if p, err := parsePointer(data); err == nil {
			again, _ := p.encode()
			if q, err := parsePointer(again); err != nil || !bytes.Equal(p.Payload, q.Payload) || len(p.Signatures) != len(q.Signatures) {
				t.Errorf("written back as %s: %v", again, err)
			}
		}
		if s, err := verify.ParseSignature(data, []byte("never signed"), policy.Trusted); err == nil && s.Bundle == nil {
			t.Errorf("took %q for a key's signature", data)
		}
	})
}
