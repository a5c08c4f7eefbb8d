package verify_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/testenv"
	"rcache/verify"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) *verify.PrivateKey {
	t.Helper()
	key, err := verify.GenerateKey()
	must(t, err)
	return key
}

func sign(t *testing.T, key verify.Signer, payload []byte) verify.Signature {
	t.Helper()
	signature, err := key.Sign(payload)
	must(t, err)
	return signature
}

func TestPolicyTellsItsReasonsApart(t *testing.T) {
	payload := []byte(strings.Repeat("x", 100_000) + " \r\n")
	trusted, revoked, stranger := newKey(t), newKey(t), newKey(t)
	good, old, unknown := sign(t, trusted, payload), sign(t, revoked, payload), sign(t, stranger, payload)
	bad := sign(t, trusted, bytes.TrimSpace(payload))
	type signatures = []verify.Signature
	for name, c := range map[string]struct {
		signatures      signatures
		strict, lenient error
	}{
		"trusted":        {signatures{good}, nil, nil},
		"one of several": {signatures{unknown, old, good, good}, nil, nil},
		"none":           {nil, verify.ErrUnsigned, nil},
		"stranger":       {signatures{unknown}, verify.ErrUnknownKey, nil},
		"revoked":        {signatures{unknown, old}, verify.ErrRevokedKey, verify.ErrRevokedKey},
		"other bytes":    {signatures{bad}, verify.ErrBadSignature, verify.ErrBadSignature},
		"good, then bad": {signatures{good, bad}, verify.ErrBadSignature, verify.ErrBadSignature},
		"borrowed key id": {
			signatures{{KeyID: good.KeyID, Sig: unknown.Sig}}, verify.ErrBadSignature, verify.ErrBadSignature,
		},
		"empty signature":  {signatures{{KeyID: good.KeyID}}, verify.ErrBadSignature, verify.ErrBadSignature},
		"unprintable name": {signatures{{KeyID: "\x1b[2J"}}, verify.ErrUnknownKey, nil},
	} {
		for allowUnsigned, want := range map[bool]error{false: c.strict, true: c.lenient} {
			policy := verify.Policy{
				Trusted:       []*verify.PublicKey{revoked.Public(), trusted.Public()},
				Revoked:       []verify.KeyID{old.KeyID},
				AllowUnsigned: allowUnsigned,
			}
			signers, err := policy.Check(payload, c.signatures)
			if !errors.Is(err, want) || (err != nil && strings.Contains(err.Error(), "\x1b")) {
				t.Errorf("%s, unsigned allowed %v: got %q, want %v", name, allowUnsigned, err, want)
			}
			if slices.Equal(signers, []verify.KeyID{good.KeyID}) != (c.strict == nil) {
				t.Errorf("%s: signed by %v", name, signers)
			}
		}
	}
}

func TestKeysLoadAsPeopleSaveThem(t *testing.T) {
	key, other := newKey(t), newKey(t)
	private, err := key.PEM()
	must(t, err)
	for _, save := range []func(string) string{
		strings.TrimSpace,
		func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return "\nOur key:\n\n" + s + "\n\n" },
	} {
		t.Setenv("PRIVATE", save(string(private)))
		loaded, err := verify.LoadPrivateKey("env://PRIVATE")
		must(t, err)
		public, err := verify.ParsePublicKeys([]byte(save(string(key.Public().PEM()) + string(other.Public().PEM()))))
		must(t, err)
		if len(public) != 2 || public[0].ID() != key.Public().ID() || loaded.Public().ID() != key.Public().ID() {
			t.Errorf("other keys came back from %q", save("text\n"))
		}
	}
}

func TestWrongKeyMaterialIsExplainedAndNotShown(t *testing.T) {
	key := newKey(t)
	private, err := key.PEM()
	must(t, err)
	public := string(key.Public().PEM())
	t.Setenv("PRIVATE", string(private))
	t.Setenv("PUBLIC", public)
	t.Setenv("DAMAGED", public+public[:60])
	t.Setenv("PAGE", "<html>")
	loadPublic := func(ref string) error { _, err := verify.LoadPublicKeys(ref); return err }
	loadPrivate := func(ref string) error { _, err := verify.LoadPrivateKey(ref); return err }
	for want, err := range map[string]error{
		"this is a private key":    loadPublic("env://PRIVATE"),
		"damaged":                  loadPublic("env://DAMAGED"),
		"no public key found":      loadPublic("env://PAGE"),
		"no private key found":     loadPrivate("env://PUBLIC"),
		"unset or empty":           loadPrivate("env://NOT_SET"),
		"in place of its location": loadPrivate(string(private)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), string(private[40:80])) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCosignAndWeAcceptEachOther(t *testing.T) {
	program := testenv.Program(t, "cosign")
	t.Chdir(t.TempDir())
	t.Setenv("COSIGN_PASSWORD", "pass word")
	cosign := func(args ...string) error {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"HOME=" + t.TempDir(), "COSIGN_PASSWORD=pass word"}
		if out, err := cmd.CombinedOutput(); err != nil {
			return errors.New(string(out))
		}
		return nil
	}
	check := func(key verify.Signer, signed []byte) error {
		text, err := json.Marshal(sign(t, key, signed))
		must(t, err)
		var fields map[string]string
		must(t, json.Unmarshal(text, &fields))
		must(t, os.WriteFile("ours.sig", []byte(fields["sig"]), 0o666))
		must(t, os.WriteFile("ours.pub", key.Public().PEM(), 0o666))
		return cosign("verify-blob", "--offline", "--insecure-ignore-tlog",
			"--key", "ours.pub", "--signature", "ours.sig", "payload")
	}
	payload := []byte("{\"name\": \"zlib\"}\r\n")
	must(t, os.WriteFile("payload", payload, 0o666))
	must(t, check(newKey(t), payload))
	if check(newKey(t), payload[1:]) == nil {
		t.Error("cosign accepted a signature of other bytes")
	}

	must(t, cosign("generate-key-pair"))
	theirs, err := verify.LoadPrivateKey("cosign.key")
	must(t, err)
	must(t, check(theirs, payload))

	must(t, cosign("sign-blob", "--yes", "--key", "cosign.key",
		"--tlog-upload=false", "--use-signing-config=false", "--new-bundle-format=false",
		"--output-signature", "theirs.sig", "payload"))
	text, err := os.ReadFile("theirs.sig")
	must(t, err)
	sig, err := base64.StdEncoding.DecodeString(string(text))
	must(t, err)
	trusted, err := verify.LoadPublicKeys("cosign.pub")
	must(t, err)
	_, err = verify.Policy{Trusted: trusted}.Check(payload, []verify.Signature{{KeyID: theirs.Public().ID(), Sig: sig}})
	must(t, err)

	t.Setenv("COSIGN_PASSWORD", "")
	if _, err := verify.LoadPrivateKey("cosign.key"); err == nil || !strings.Contains(err.Error(), "COSIGN_PASSWORD") {
		t.Errorf("with no password: %v", err)
	}
}
