// Package secrets knows where this user keeps private keys and credentials. A
// build may not read them, and nothing that rcache publishes may hold one.
//
// It looks for the user's own secrets and for the usual names of such files, and
// not for all that looks like a key, since many packages ship keys for their tests.
package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A place is a file or a folder for secrets. Its patterns are relative to it, and "." is a file itself.
type place struct {
	path string
	// certain matches the files that have no other purpose.
	certain []string
	// possible matches settings, which are secret only if they hold a credential.
	possible []string
}

func credentialFile(path string) place { return place{path: path, certain: []string{"."}} }
func settingsFile(path string) place   { return place{path: path, possible: []string{"."}} }

func settingsFolder(path string, patterns ...string) place {
	return place{path: path, possible: patterns}
}

func keysFolder(path string) place { return place{path: path, certain: []string{"*"}} }

func gnupgFolder(path string) place {
	return place{path: path, certain: []string{"private-keys-v1.d/*", "secring.gpg"}}
}

// usualPlaces are where programs keep secrets unless they are told otherwise.
func usualPlaces() []place {
	home := under("HOME")
	config := under("XDG_CONFIG_HOME")
	if config("") == "" {
		config = func(name string) string { return home(filepath.Join(".config", name)) }
	}
	return []place{
		keysFolder(config("rcache/keys")),
		{path: home(".ssh"), certain: []string{"id_*"}, possible: []string{"*", "*/*"}},
		{path: home(".aws"), certain: []string{"credentials"}, possible: []string{"*", "*/cache/*"}},
		{path: config("gcloud"), certain: []string{"*credentials*", "access_tokens.db", "legacy_credentials/*/*"}},
		gnupgFolder(home(".gnupg")),
		gnupgFolder(under("SPACK_ROOT")("opt/spack/gpg")),
		credentialFile(home(".netrc")),
		credentialFile(home(".git-credentials")),
		credentialFile(config("git/credentials")),
		credentialFile(home(".pgpass")),
		credentialFile(home(".vault-token")),
		credentialFile(home(".cargo/credentials.toml")),
		credentialFile(fmt.Sprint("/tmp/krb5cc_", os.Getuid())),
		credentialFile(fmt.Sprint("/tmp/x509up_u", os.Getuid())),
		settingsFolder(home(".azure"), "*.json"),
		settingsFolder(home(".docker"), "*.json", "*.pem"),
		settingsFolder(home(".globus"), "*"),
		settingsFolder(home(".kube"), "*"),
		settingsFolder(home(".mc"), "config.json*"),
		settingsFolder(home(".subversion/auth"), "*/*"),
		settingsFolder(config("gh"), "hosts.yml"),
		settingsFile(home(".apptainer/docker-config.json")),
		settingsFile(home(".singularity/docker-config.json")),
		settingsFile(home(".npmrc")),
		settingsFile(home(".pypirc")),
		settingsFile(home(".s3cfg")),
		settingsFile(home(".spack/mirrors.yaml")),
		settingsFile(config("containers/auth.json")),
		settingsFile(config("rclone/rclone.conf")),
		settingsFile(under("XDG_RUNTIME_DIR")("containers/auth.json")),
	}
}

// namedPlaces are those that variables name.
func namedPlaces() []place {
	places := []place{
		credentialFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE")),
		credentialFile(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")),
		credentialFile(os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")),
		credentialFile(os.Getenv("GOOGLE_APPLICATION_CREDENTIALS")),
		credentialFile(os.Getenv("NETRC")),
		credentialFile(os.Getenv("X509_USER_PROXY")),
		credentialFile(strings.TrimPrefix(os.Getenv("KRB5CCNAME"), "FILE:")),
		gnupgFolder(os.Getenv("GNUPGHOME")),
		gnupgFolder(os.Getenv("SPACK_GNUPGHOME")),
		settingsFile(os.Getenv("AWS_CONFIG_FILE")),
		settingsFile(os.Getenv("REGISTRY_AUTH_FILE")),
		settingsFile(under("DOCKER_CONFIG")("config.json")),
		settingsFile(under("MC_CONFIG_DIR")("config.json")),
	}
	for _, file := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		places = append(places, settingsFile(file))
	}
	return places
}

// under returns a function that joins names to the folder in a variable, or gives "" if that is not set.
func under(variable string) func(name string) string {
	dir := os.Getenv(variable)
	return func(name string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, name)
	}
}

// Options name the secrets that only rcache knows of. Each may be empty.
type Options struct {
	Folder   string   // the home's, of private keys
	Keys     []string // as given to --key: a file, or env://VARIABLE
	Settings []string // rcache's configuration files, in which a cache may have a password
	Licenses string   // the site's folder of licence files, in which each package has a folder
}

// A Set is the secrets of this user. It touches no file until it is asked something.
type Set struct {
	places  []place
	bySize  func() map[int64][]secret
	folders func() []string
}

// New returns the secrets in the usual places, in those that variables name, and in those of o.
func New(o Options) *Set {
	places := append(usualPlaces(), namedPlaces()...)
	places = append(places, keysFolder(o.Folder), place{path: o.Licenses, certain: []string{"*/*"}})
	for _, file := range o.Settings {
		places = append(places, settingsFile(file))
	}
	var keyVariables []string
	for _, key := range o.Keys {
		if variable, inVariable := strings.CutPrefix(key, "env://"); inVariable {
			keyVariables = append(keyVariables, variable)
		} else {
			places = append(places, credentialFile(key))
		}
	}
	s := &Set{}
	for _, p := range places {
		absolute, err := filepath.Abs(p.path)
		if p.path != "" && err == nil {
			p.path = absolute
			s.places = append(s.places, p)
		}
	}
	s.bySize = sync.OnceValue(func() map[int64][]secret { return gather(s.places, keyVariables) })
	s.folders = sync.OnceValue(s.findFolders)
	return s
}

// Paths returns the files and folders to hide from a build. Not all exist.
func (s *Set) Paths() []string {
	var paths []string
	for _, p := range s.places {
		paths = append(paths, p.path)
	}
	// A file in one of those folders may be a link that leads out of it.
	for _, sameSize := range s.bySize() {
		for _, secret := range sameSize {
			if secret.linked {
				paths = append(paths, secret.name)
			}
		}
	}
	return paths
}
