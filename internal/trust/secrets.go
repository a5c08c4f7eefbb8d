package trust

import (
	"os"
	"path/filepath"
)

// Secrets lists the files and folders that hold this user's keys and credentials, and the
// given keys among them. Not all of them exist.
func (k Keyring) Secrets(keys ...string) []string {
	variables := []string{
		"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"NETRC", "DOCKER_CONFIG", "GNUPGHOME", "SPACK_GNUPGHOME",
	}
	inHome := []string{
		".aws", ".azure", ".config/gcloud", ".config/gh", ".docker", ".git-credentials",
		".gnupg", ".kube", ".mc", ".netrc", ".s3cfg", ".ssh",
	}
	paths := append([]string{k.Home.Keys}, keys...)
	for _, name := range variables {
		paths = append(paths, os.Getenv(name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range inHome {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	var secrets []string
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			secrets = append(secrets, absolute)
		}
	}
	return secrets
}
