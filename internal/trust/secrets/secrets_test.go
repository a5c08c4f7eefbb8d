package secrets

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichFilesAreSecret(t *testing.T) {
	files := []struct {
		name, content string
		secret        bool
	}{
		{".ssh/id_ed25519", "made up", true},
		{".ssh/id_ed25519.pub", "ssh-ed25519 AAAA", false},
		{".ssh/work/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----", true},
		{".ssh/config", "Host *\n  PasswordAuthentication=no\n", false},
		{".aws/credentials", "[default]\naws_secret_access_key = made-up\n", true},
		{".aws/config", "[default]\nregion = us-east-1\n", false},
		{".aws/sso/cache/a.json", `{"accessToken": "made-up"}`, true},
		{".netrc", "# nothing yet\n", false},
		{".git-credentials", "", false},
		{".docker/config.json", "{}", false},
		{".config/containers/auth.json", `{"auths": {"a": {"auth": "bWFkZTp1cA=="}}}`, true},
		{".gnupg/private-keys-v1.d/0.key", "(key)", true},
		{".gnupg/gpg.conf", "use-agent", false},
		{".spack/mirrors.yaml", "mirrors: {a: {access_pair: {id_variable: A, secret_variable: B}}}", false},
		{"rcache.yaml", "caches: [https://ann:made-up@example.org]", true},
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, f := range files {
		file := filepath.Join(home, f.name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(f.content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set := New(Options{Settings: []string{filepath.Join(home, "rcache.yaml")}})
	for _, f := range files {
		err := set.CheckFile("copy", int64(len(f.content)), strings.NewReader(f.content))
		if _, leaks := errors.AsType[*LeakError](err); leaks != f.secret {
			t.Errorf("a copy of %s: got %v", f.name, err)
		}
	}
}

func FuzzACredentialIsFoundAmongOtherSettings(f *testing.F) {
	f.Add("[default]\r\nregion = here", "# the end")
	f.Add("\ufeffmirrors: {a: {access_pair: [null, null]}}", "url: https://example.org/")
	f.Fuzz(func(t *testing.T, before, after string) {
		if !holdsCredential([]byte(before + "\npassword = made-up\n" + after)) {
			t.Error("the password was missed")
		}
		if !holdsLogin([]byte(before + "\n.\naccess_pair: [id, made-up]\n" + after)) {
			t.Error("the mirror's key was missed")
		}
	})
}
