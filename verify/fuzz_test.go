package verify_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"rcache/internal/testenv"
	"rcache/verify"
)

// The key is fixed, as each process of a fuzzing run must know the signer of the seeds.
func FuzzOnlyTheClearsignedTextIsOpened(f *testing.F) {
	const text = "{\n \"signed\": true\n}"
	numbers := testenv.Must(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{1}, 32)))
	der := testenv.Must(x509.MarshalPKCS8PrivateKey(numbers))
	stored := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	key := testenv.Must(verify.ParsePrivateKey(stored, ""))
	f.Add(testenv.Must(verify.Clearsign(key, []byte(text))))
	f.Add([]byte(text))
	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}
	want := testenv.Must(policy.OpenClearsigned(testenv.Must(verify.Clearsign(key, []byte(text))))).Text
	f.Fuzz(func(t *testing.T, message []byte) {
		if opened, err := policy.OpenClearsigned(message); err == nil && string(opened.Text) != string(want) {
			t.Errorf("opened %q", opened.Text)
		}
	})
}

func FuzzKeysAndDigestsAreWrittenAsTheyAreRead(f *testing.F) {
	key := testenv.Must(verify.GenerateKey())
	f.Add(key.Public().PEM())
	f.Add(testenv.Must(verify.ExportOpenPGP(key)))
	f.Add([]byte(verify.Sum(nil).String()))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, _ := verify.ParsePublicKeys(text)
		for _, key := range keys {
			again, err := verify.ParsePublicKeys(key.PEM())
			if err != nil || len(again) != 1 || again[0].ID() != key.ID() {
				t.Errorf("key %s is written as %s: %v", key.ID(), key.PEM(), err)
			}
		}
		if digest, err := verify.ParseDigest(string(text)); err == nil && digest.String() != string(text) {
			t.Errorf("it is written as %s", digest)
		}
	})
}
