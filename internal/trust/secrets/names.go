package secrets

import (
	"bytes"
	"path"
	"strings"

	"rcache/internal/text/redact"
)

// This file finds the secrets that are not in this user's places, such as those of an old home or of a
// colleague, by the names that their programs give them.

// A namedSecret is a kind of file that is known by its name.
type namedSecret struct {
	folder   string // the base name of its folder, if that matters
	isSecret func(content []byte) bool
}

// kindNamed returns the kind of secret that a file with this base name may be. Its isSecret is nil if there is none.
func kindNamed(base string) namedSecret {
	switch base {
	case "signing.key":
		return namedSecret{"keys", holdsCredential}
	case "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519":
		return namedSecret{".ssh", holdsCredential}
	case "credentials":
		return namedSecret{".aws", holdsCredential}
	case "config.json":
		return namedSecret{".docker", holdsCredential}
	case ".git-credentials", ".pypirc", ".s3cfg":
		return namedSecret{"", holdsCredential}
	case ".netrc":
		return namedSecret{"", netrcPattern().Match}
	case "spack.yaml", "mirrors.yaml", "rcache.yaml":
		return namedSecret{"", holdsLogin}
	}
	return namedSecret{}
}

// testByName returns what tells whether a file is a secret by its name, or nil. The name is relative to the top
// of its package or archive. What a package ships for its tests or its manual is nobody's secret.
func testByName(name string) func(content []byte) bool {
	folder, base := path.Split(name)
	kind := kindNamed(base)
	if kind.isSecret == nil || kind.folder != "" && path.Base(folder) != kind.folder {
		return nil
	}
	if samplesPattern().MatchString(folder) {
		return nil
	}
	return kind.isSecret
}

// holdsLogin reports whether a file of Spack's or rcache's configuration spells out a mirror's key or a password.
func holdsLogin(content []byte) bool {
	for _, pair := range accessPairPattern().FindAllSubmatch(content, -1) {
		if !strings.EqualFold(string(pair[1]), "null") {
			return true
		}
	}
	return !bytes.Equal(redact.Code(content), content)
}

var (
	netrcPattern      = anyOf(`(?m)^(?:[^#\n]*\s)?password\s+\S`)
	accessPairPattern = anyOf(`access_pair["']?:\s*[-\[]\s*["']?(\w+)`)
	samplesPattern    = anyOf(`(?:^|[/_.-])(?:(?:unit)?test|example|sample|fixture|template|demo|docs?/)`)
)
