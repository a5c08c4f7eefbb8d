package secrets

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// largest is the size of the largest secret. Up to it, an archive's member has the plain SHA-256 of its content.
const largest = 1 << 20

type digest = [sha256.Size]byte

// A secret is a file, or the text of a variable.
type secret struct {
	name   string
	linked bool
	// digest reads the file, which is seldom needed. It returns false if that holds nothing secret after all.
	digest func() (digest, bool)
	// content returns the secret, once digest has said that it is one.
	content func() []byte
}

// gather finds the secrets, by their sizes.
func gather(places []place, keyVariables []string) map[int64][]secret {
	bySize := map[int64][]secret{}
	add := func(files []string, isSecret func(content []byte) bool) {
		for _, file := range files {
			info, err := os.Stat(file)
			if err != nil || !info.Mode().IsRegular() || info.Size() > largest || strings.HasSuffix(file, ".pub") {
				continue
			}
			bySize[info.Size()] = append(bySize[info.Size()], secretFile(file, isSecret))
		}
	}
	for _, p := range places {
		if _, err := os.Stat(p.path); err == nil {
			add(p.files(p.certain), saysAnything)
			add(p.files(p.possible), holdsCredential)
		}
	}
	for _, variable := range keyVariables {
		key := strings.TrimSpace(os.Getenv(variable))
		if key == "" {
			continue
		}
		for _, text := range []string{key, key + "\n"} {
			size := int64(len(text))
			sum := func() (digest, bool) { return sha256.Sum256([]byte(text)), true }
			content := func() []byte { return []byte(text) }
			bySize[size] = append(bySize[size], secret{name: "the key in $" + variable, digest: sum, content: content})
		}
	}
	return bySize
}

func (p place) files(patterns []string) []string {
	var files []string
	for _, pattern := range patterns {
		if pattern == "." {
			files = append(files, p.path)
			continue
		}
		names, _ := fs.Glob(os.DirFS(p.path), pattern) // the patterns are well formed
		for _, name := range names {
			files = append(files, filepath.Join(p.path, name))
		}
	}
	return files
}

func secretFile(file string, isSecret func(content []byte) bool) secret {
	_, notLink := os.Readlink(file)
	content := sync.OnceValue(func() []byte {
		text, _ := os.ReadFile(file) // an empty file is no secret
		return text
	})
	sum := func() (digest, bool) { return sha256.Sum256(content()), isSecret(content()) }
	return secret{name: file, linked: notLink == nil, digest: sync.OnceValues(sum), content: content}
}

// saysAnything is false for an empty file or one of comments, of which a package may well have the same.
func saysAnything(content []byte) bool {
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			return true
		}
	}
	return false
}

// holdsCredential reports whether a file of settings has a key, a password or a token.
func holdsCredential(content []byte) bool {
	return settingPattern().Match(content) || httpPattern().Match(content)
}

var settingPattern = anyOf(
	`PRIVATE KEY|PuTTY-User-Key`,
	`(?:password|pass|secret|secret_?(?:access_?)?key|token|auth|key-data)["']?[ \t]*[:=][ \t]*["']?\w`,
	`access_pair:\s*[-\[]`, // Spack's mirrors
	`\npassword\n`,         // Subversion
)

var httpPattern = anyOf(
	`://[^/\s@:]*:[^/\s@]+@`,
	`https?://[^/\s@:]{20,}@`, // a long user name with no password is a token
	`authorization:`,
)

func anyOf(forms ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(forms, "|")) })
}
