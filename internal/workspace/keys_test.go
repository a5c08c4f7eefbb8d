package workspace

import (
	"errors"
	"io"
	"sync"
	"testing"

	"rcache/internal/config"
	"rcache/internal/trust"
	"rcache/verify"
)

func keylessWorkspace(t *testing.T) *Workspace {
	dir := t.TempDir()
	home := config.Home{Keys: dir + "/keys", Trust: dir + "/trust", Revoked: dir + "/revoked"}
	return &Workspace{Home: home, Config: &config.Config{}, Messages: io.Discard}
}

func signerID(t *testing.T, w *Workspace, ownCache bool) verify.KeyID {
	t.Helper()
	signer, err := w.Signer("", ownCache)
	if err != nil {
		t.Error(err)
		return ""
	}
	return signer.Public().ID()
}

func TestKeyIsMadeUnaskedOnlyForTheOwnCache(t *testing.T) {
	w := keylessWorkspace(t)
	var ids [8]verify.KeyID
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() { ids[i] = signerID(t, w, true) })
	}
	group.Wait()
	policy, err := w.Policy()
	if err != nil || len(policy.Trusted) != 1 {
		t.Fatalf("the home trusts %d keys: %v", len(policy.Trusted), err)
	}
	for _, id := range ids {
		if id != policy.Trusted[0].ID() {
			t.Errorf("racing pushes got different keys: %v", ids)
		}
	}
	if _, err := w.Signer("", false); !errors.Is(err, trust.ErrNoKey) {
		t.Errorf("for another cache: %v", err)
	}
	if _, _, err := w.Keyring().Create(); err != nil || signerID(t, w, false) != ids[0] {
		t.Errorf("asking for a key did not promote the one that there was: %v", err)
	}
}

func TestRevokedKeyNeitherSignsNorIsPromoted(t *testing.T) {
	w := keylessWorkspace(t)
	old := signerID(t, w, true)
	if _, err := w.Keyring().Revoke(string(old)); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Signer("", true); !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("signing with a revoked key: %v", err)
	}
	if _, _, err := w.Keyring().Create(); err != nil || signerID(t, w, true) == old {
		t.Errorf("no new key: %v", err)
	}
}
