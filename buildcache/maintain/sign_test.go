package maintain

import (
	"bytes"
	"errors"
	"sync"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
	"rcache/verify"
)

func TestSignersAtOnceLoseNoSignature(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	entry := f.Publish(f.Tree("zlib@1", "content"))
	quorum := verify.Quorum{Threshold: 8}
	var signing sync.WaitGroup
	for range quorum.Threshold {
		key, err := verify.GenerateKey()
		f.Check(err)
		quorum.Keys = append(quorum.Keys, key.Public())
		signing.Go(func() {
			if _, err := Sign(t.Context(), entry, key); err != nil {
				t.Error(err)
			}
		})
	}
	signing.Wait()
	f.Policy.Quorums = []verify.Quorum{quorum}
	_, err := f.Install(entry.Ref)
	f.Check(err)
}

func TestSignerCannotUndoAWithdrawal(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	entry := f.Publish(f.Tree("zlib@1", "content"))
	withdrawn := make(chan error, 1)
	withdrawMeanwhile := func() {
		go func() {
			publisher := &buildcache.Publisher{Cache: f.Cache, Signer: f.Key}
			_, err := publisher.Withdraw(t.Context(), entry.Ref, "it crashes")
			withdrawn <- err
		}()
		time.Sleep(300 * time.Millisecond) // long enough for a withdrawal that does not wait
	}
	entry.Cache = f.At("put", entrytest.PointerKey(entry.Ref), withdrawMeanwhile).Cache
	key, err := verify.GenerateKey()
	f.Check(err)
	_, err = Sign(t.Context(), entry, key)
	f.Check(err, <-withdrawn)
	if _, err := f.Install(entry.Ref); err == nil {
		t.Error("the entry has come back")
	}
}

func TestSigningKeepsWhatItDoesNotKnowAndNeverGoesBack(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	entry := f.Publish(f.Tree("zlib@1", "content"))
	later := []byte(`"timestamp":{"by":"a later release"}`)
	f.Write(
		entrytest.PointerKey(entry.Ref),
		bytes.Replace(entry.Pointer, []byte(`"sig"`), append(later, `,"sig"`...), 1),
	)
	key, err := verify.GenerateKey()
	f.Check(err)
	signed, err := Sign(t.Context(), entry, key)
	f.Check(err)
	stored := f.Read(entrytest.PointerKey(entry.Ref))
	if !bytes.Contains(stored, later) || !SignedBy(signed, key.Public()) || !SignedBy(signed, f.Key.Public()) {
		t.Errorf("something is lost from %s", stored)
	}

	f.Publish(f.Tree("zlib@1", "mended"))
	if _, err := Sign(t.Context(), entry, key); !errors.Is(err, ErrReplaced) {
		t.Errorf("signing a replaced entry: %v", err)
	}
	if content, err := f.Install(entry.Ref); content != "mended" {
		t.Errorf("installed %q, %v", content, err)
	}
}

func TestMergingLeavesOutASignatureThatWouldSpoilTheEntry(t *testing.T) {
	f := entrytest.New(t, t.TempDir())
	entry := f.Publish(f.Tree("zlib@1", "content"))
	second, err := verify.GenerateKey()
	f.Check(err)
	f.Policy.Trusted = append(f.Policy.Trusted, second.Public())
	forged := *entry
	forged.Pointer, err = layout.Pointer{
		Payload:    entry.Payload(),
		Signatures: []verify.Signature{{KeyID: second.Public().ID(), Sig: []byte("junk")}},
	}.Encode()
	f.Check(err)
	f.Check(mergeSignatures(t.Context(), entry, &forged))
	_, err = f.Install(entry.Ref)
	f.Check(err)
}
