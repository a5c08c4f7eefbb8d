package trust

import (
	"errors"
	"sync"
	"testing"

	"rcache/internal/config"
	"rcache/verify"
)

func emptyKeyring(t *testing.T) Keyring {
	dir := t.TempDir()
	return Keyring{Home: config.Home{Keys: dir + "/keys", Trust: dir + "/trust", Revoked: dir + "/revoked"}}
}

func signerID(t *testing.T, ring Keyring, ownCache bool) verify.KeyID {
	t.Helper()
	signer, err := ring.Signer("", false)
	if ownCache {
		signer, err = ring.SignerForHome(nil)
	}
	if err != nil {
		t.Error(err)
		return ""
	}
	return signer.Public().ID()
}

func TestKeyIsMadeUnaskedOnlyForTheOwnCache(t *testing.T) {
	ring := emptyKeyring(t)
	var ids [8]verify.KeyID
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() { ids[i] = signerID(t, ring, true) })
	}
	group.Wait()
	policy, err := ring.Policy()
	if err != nil || len(policy.Trusted) != 1 {
		t.Fatalf("the home trusts %d keys: %v", len(policy.Trusted), err)
	}
	for _, id := range ids {
		if id != policy.Trusted[0].ID() {
			t.Errorf("racing pushes got different keys: %v", ids)
		}
	}
	if _, err := ring.Signer("", false); !errors.Is(err, ErrNoKey) {
		t.Errorf("for another cache: %v", err)
	}
	if _, _, err := ring.Create(); err != nil || signerID(t, ring, false) != ids[0] {
		t.Errorf("asking for a key did not promote the one that there was: %v", err)
	}
}

func TestRevokedKeyNeitherSignsNorIsPromoted(t *testing.T) {
	ring := emptyKeyring(t)
	old := signerID(t, ring, true)
	if _, err := ring.Revoke(string(old)); err != nil {
		t.Fatal(err)
	}
	if _, err := ring.Signer("", true); !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("signing with a revoked key: %v", err)
	}
	if _, _, err := ring.Create(); err != nil || signerID(t, ring, true) == old {
		t.Errorf("no new key: %v", err)
	}
}
