package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"rcache/internal/testenv"
)

func TestKeylessSignaturesOfCosignAreVerifiedOffline(t *testing.T) {
	testenv.Program(t, "cosign")
	t.Parallel()
	ours, foreign := newPrivateSigstore(t), newPrivateSigstore(t)
	u := bulkUser{T: t, dir: t.TempDir()}
	// A request for any other host arrives at our server, and fails the test.
	u.env = append(testenv.Home(t, u.dir), "HTTPS_PROXY="+ours.URL, "HTTP_PROXY="+ours.URL)
	write := func(name, text string) { surely(0, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o666)) }
	refused := func(script, reason string) {
		t.Helper()
		if out, err := u.shell(script).CombinedOutput(); err == nil || !regexp.MustCompile(reason).Match(out) {
			t.Errorf("%s: want %q, got %v: %s", script, reason, err, out)
		}
	}
	const release = "https://forge.example.org/site/stack/release.yml@refs/tags/v1"
	u.must(`mkdir tree etc; touch tree/file; rcache key create; rcache key export > builder.pub
		rcache push --prefix tree --cache cache tool@1
		cp "$(rcache signature export --cache cache -d out tool)" manifest; rm -r home`)
	cosign := func(s *privateSigstore, command, subject, bundle string) {
		write("signer-root.json", s.trustedRoot())
		write("services.json", s.signingConfig())
		write("token", loginToken(subject))
		u.must(fmt.Sprintf("cosign %s --yes --trusted-root signer-root.json "+
			"--signing-config services.json --identity-token token --bundle %s manifest",
			command, bundle))
	}
	cosign(ours, "sign-blob", release, "release.json")
	cosign(ours, "sign-blob", "https://evil.example.org/"+release, "stranger.json")
	cosign(foreign, "sign-blob", release, "foreign.json")
	write("scan.json", `{"passed": false}`)
	cosign(ours, "attest-blob --predicate scan.json --type https://example.org/scan", release, "attestation.json")

	write("etc/root.json", ours.trustedRoot())
	write("etc/rcache.yaml", `caches:
- url: ../cache
  keys: [../builder.pub]
  identities:
  - {issuer: "`+testIssuer+`", subject_regexp: 'https://forge\.example\.org/site/stack/release\.yml@refs/tags/.*'}
  trusted_root: root.json
  threshold: 2
`)
	refused("rcache install tool", "too few signers")
	refused("rcache signature add manifest stranger.json", `identity "https://evil.* does not list`)
	refused("rcache signature add manifest foreign.json", "bad signature by the identity")
	refused("rcache signature add manifest attestation.json", "is an attestation")
	refused(`sed 's/"revision":1/"revision":2/' manifest > other; rcache signature add other release.json`,
		"bad signature by the identity")
	u.must("rcache signature add manifest release.json; rcache install tool")

	// The bundle comes out of the cache as cosign needs it.
	u.must(fmt.Sprintf(`rcache signature export -d again tool
		cosign verify-blob --trusted-root etc/root.json --bundle again/*.sigstore.json \
			--certificate-oidc-issuer %s --certificate-identity %s manifest`, testIssuer, release))

	// Each part of the root counts.
	for _, partly := range []privateSigstore{
		{ca: ours.ca, root: ours.root, ct: foreign.ct, log: ours.log},
		{ca: ours.ca, root: ours.root, ct: ours.ct, log: foreign.log},
		{root: foreign.root, ct: ours.ct, log: ours.log},
	} {
		partly.Server = ours.Server
		write("etc/root.json", partly.trustedRoot())
		refused("rcache install tool", "bad signature by the identity")
	}
	write("etc/root.json", ours.trustedRoot())
	refused(`rcache key revoke $(rcache signature list tool | awk '/forge/ {print $2}'); rcache install tool`,
		"revoked key")
}
