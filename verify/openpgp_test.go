package verify_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
	"rcache/verify"
)

const spackManifest = "{\n \"version\": 3,\n \"data\": []\n}"

// A gnupg is GnuPG with a home of its own.
type gnupg struct {
	*testing.T
	home string
}

func newGnuPG(t *testing.T) gnupg {
	testenv.Program(t, "gpg")
	home, err := os.MkdirTemp("", "gpg") // short, as it holds a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run()
		_ = os.RemoveAll(home)
	})
	return gnupg{t, home}
}

func (g gnupg) run(input []byte, args ...string) []byte {
	g.Helper()
	var messages bytes.Buffer
	options := []string{"--homedir", g.home, "--batch", "--pinentry-mode", "loopback", "--passphrase", ""}
	cmd := exec.Command("gpg", append(options, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &messages
	out, err := cmd.Output()
	if err != nil {
		g.Fatalf("gpg %v: %v\n%s", args, err, &messages)
	}
	return out
}

func (g gnupg) export(args ...string) []*verify.PublicKey {
	g.Helper()
	return testenv.Must(verify.ParsePublicKeys(g.run(nil, append(args, "--export")...)))
}

func TestGnuPGAcceptsASigningKeyAndItsSignatures(t *testing.T) {
	t.Parallel()
	gpg, key := newGnuPG(t), testenv.Must(verify.GenerateKey())
	gpg.run(testenv.Must(verify.ExportOpenPGP(key)), "--import")
	listed := gpg.run(nil, "--with-colons", "--list-keys")
	if !bytes.Contains(bytes.ToLower(listed), []byte(key.Public().Fingerprint())) {
		t.Errorf("GnuPG lists another fingerprint than %s:\n%s", key.Public().Fingerprint(), listed)
	}
	for range 8 { // the signature's length varies, and with it the armor's padding
		got := gpg.run(testenv.Must(verify.Clearsign(key, []byte(spackManifest))), "--decrypt")
		if string(got) != spackManifest+"\n" {
			t.Fatalf("GnuPG read %q", got)
		}
	}
	if back := gpg.export("--armor"); len(back) != 1 || back[0].ID() != key.Public().ID() {
		t.Errorf("the key came back from GnuPG as another")
	}
}

func TestOneKeyIsTrustedAndRevokedInBothForms(t *testing.T) {
	key := testenv.Must(verify.GenerateKey())
	message, public := testenv.Must(verify.Clearsign(key, []byte(spackManifest))), key.Public()
	trusted := []*verify.PublicKey{public}
	for name, c := range map[string]struct {
		policy verify.Policy
		want   error
	}{
		"trusted": {verify.Policy{Trusted: trusted}, nil},
		"unknown": {verify.Policy{}, verify.ErrUnknownKey},
		"revoked by id": {
			verify.Policy{Revoked: []verify.KeyID{public.ID()}, AllowUnsigned: true}, verify.ErrRevokedKey,
		},
		"revoked by fingerprint": {
			verify.Policy{Trusted: trusted, Revoked: []verify.KeyID{public.Fingerprint()}}, verify.ErrRevokedKey,
		},
		"in a quorum": {verify.Policy{Quorums: []verify.Quorum{{Keys: trusted, Threshold: 1}}}, nil},
		"short of a quorum": {
			verify.Policy{Quorums: []verify.Quorum{{Keys: trusted, Threshold: 2}}}, verify.ErrTooFewSigners,
		},
	} {
		if _, err := c.policy.OpenClearsigned(message); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestOnlyTheSignedTextOfAMessageCounts(t *testing.T) {
	key := testenv.Must(verify.GenerateKey())
	message := string(testenv.Must(verify.Clearsign(key, []byte(spackManifest))))
	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}, AllowUnsigned: true}
	for name, changed := range map[string]string{
		"changed":     strings.Replace(message, "3,", "4,", 1),
		"text after":  message + "{}",
		"text before": "{}\n" + message,
		"cut short":   message[:len(message)-40],
	} {
		if _, err := policy.OpenClearsigned([]byte(changed)); !errors.Is(err, verify.ErrBadSignature) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	opened, err := policy.OpenClearsigned([]byte(strings.ReplaceAll(message, "\n", "\r\n")))
	if err != nil || string(opened.Text) != spackManifest {
		t.Errorf("with CRLF: got %v, %v", opened, err)
	}
	if _, err := verify.Clearsign(key, bytes.Repeat([]byte("x"), 100_000)); err == nil {
		t.Error("a line that GnuPG would cut was signed")
	}
}

func TestSignaturesOfGnuPGAreChecked(t *testing.T) {
	t.Parallel()
	gpg := newGnuPG(t)
	const past = "--faked-system-time=20200601T000000"
	gpg.run(nil, past, "--quick-generate-key", "Site <site@example.org>", "ed25519", "cert", "1y")
	id := gpg.export()[0].ID()
	gpg.run(nil, past+"!", "--ignore-time-conflict", "--quick-add-key", string(id), "rsa2048", "sign")
	sign := func(args ...string) []byte {
		return gpg.run([]byte(spackManifest), append(args, "--faked-system-time=20200701T000000", "--clearsign")...)
	}

	// The subkey signed it, before the key expired.
	message, keys := sign(), gpg.export("--armor")
	withCRLF := bytes.ReplaceAll(keys[0].PEM(), []byte("\n"), []byte("\r\n"))
	stored := testenv.Must(verify.ParsePublicKeys(append([]byte("\ufeff"), withCRLF...)))
	opened, err := verify.Policy{Trusted: stored}.OpenClearsigned(message)
	if err != nil || string(opened.Text) != spackManifest || !slices.Equal(opened.Signers, []verify.KeyID{id}) {
		t.Fatalf("got %+v, %v", opened, err)
	}
	_, err = verify.Policy{Trusted: keys, Revoked: []verify.KeyID{id}}.OpenClearsigned(message)
	if !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("under a revoked primary key: got %v", err)
	}
	_, err = verify.Policy{Trusted: keys}.OpenClearsigned(sign("--digest-algo=SHA1"))
	if !errors.Is(err, verify.ErrBadSignature) {
		t.Errorf("with SHA-1: got %v", err)
	}
	_, err = verify.ParsePublicKeys(gpg.run(nil, "--armor", "--export-secret-keys"))
	if err == nil || !strings.Contains(err.Error(), "private key") {
		t.Errorf("a private key: got %v", err)
	}

	certificate := testenv.Must(os.ReadFile(gpg.home + "/openpgp-revocs.d/" + strings.ToUpper(string(id)) + ".rev"))
	gpg.run(bytes.Replace(certificate, []byte(":-----BEGIN"), []byte("-----BEGIN"), 1), "--import")
	_, err = verify.Policy{Trusted: gpg.export()}.OpenClearsigned(message)
	if !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("after its owner revoked it: got %v", err)
	}
}
