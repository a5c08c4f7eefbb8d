package spec

import (
	"fmt"
	"slices"
	"strings"
)

// A Version is one version of a package, ordered as Spack orders them. It
// keeps its spelling, so 1.2 and 1_02 are Equal but not ==. The zero Version
// means "none" and sorts first.
type Version struct {
	text string
	key  string // sorts bytewise in version order
}

// A key is the components, each behind its tag, then tagEnd, the release stage
// and any prerelease number. A git version adds tagEnd and its ref.
const (
	tagEnd byte = iota + 1
	tagWord
	tagNumber
	tagInfinity
)

const (
	stageAlpha byte = iota
	stageBeta
	stageCandidate
	stageFinal
)

// maxDigits is the longest number whose length fits its byte of the key.
const maxDigits = 255

// infinityRank orders the branch names that outrank every number; others get -1.
func infinityRank(word string) int {
	return slices.Index([]string{"stable", "nightly", "trunk", "head", "master", "main", "develop"}, word)
}

func stageOf(word string) (byte, bool) {
	i := slices.Index([]string{"alpha", "beta", "rc", "final"}, word)
	return byte(i), i >= 0
}

// ParseVersion reads a version such as 1.2.3, 2.0rc1, develop, git.main=1.2 or
// a commit of 40 hexadecimal digits.
func ParseVersion(text string) (Version, error) {
	if isGitVersion(text) {
		return parseGitVersion(text)
	}
	return parsePlainVersion(text)
}

// MustVersion is ParseVersion for text that is known to be valid.
func MustVersion(text string) Version {
	return must(ParseVersion(text))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parsePlainVersion(text string) (Version, error) {
	for i := range len(text) {
		if !isNameByte(text[i]) {
			return Version{}, fmt.Errorf("invalid version %q: it may hold only letters, digits, '.', '-' and '_'", text)
		}
	}
	parts := appendComponents(make([]string, 0, 8), text)
	if len(parts) == 0 {
		return Version{}, fmt.Errorf("invalid version %q: it has no letter or digit", text)
	}
	if slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxDigits }) {
		return Version{}, fmt.Errorf("invalid version %.20q...: a component is longer than %d characters",
			text, maxDigits)
	}
	release, stage, number := splitPrerelease(parts)
	key := make([]byte, 0, 64)
	for _, part := range release {
		key = appendComponentKey(key, part)
	}
	key = append(key, tagEnd, stage)
	if number != "" {
		key = appendComponentKey(key, number)
	}
	return Version{text, string(key)}, nil
}

// appendComponents adds the runs of digits and the runs of letters in text.
func appendComponents(parts []string, text string) []string {
	for i := 0; i < len(text); {
		start := i
		switch {
		case isDigit(text[i]):
			i = skip(text, i, isDigit)
		case isLetter(text[i]):
			i = skip(text, i, isLetter)
		default:
			i++
			continue
		}
		parts = append(parts, text[start:i])
	}
	return parts
}

func splitPrerelease(parts []string) (release []string, stage byte, number string) {
	n := len(parts)
	if n >= 3 && isDigit(parts[n-1][0]) {
		if stage, ok := stageOf(parts[n-2]); ok {
			return parts[:n-2], stage, parts[n-1]
		}
	}
	if n >= 2 {
		if stage, ok := stageOf(parts[n-1]); ok {
			return parts[:n-1], stage, ""
		}
	}
	return parts, stageFinal, ""
}

func appendComponentKey(key []byte, part string) []byte {
	if isDigit(part[0]) {
		digits := strings.TrimLeft(part, "0")
		return append(append(key, tagNumber, byte(len(digits))), digits...)
	}
	if rank := infinityRank(part); rank >= 0 {
		return append(key, tagInfinity, byte(rank))
	}
	return append(append(append(key, tagWord), part...), 0)
}

func isGitVersion(text string) bool {
	return strings.HasPrefix(text, "git.") || isCommit(text) || strings.IndexByte(text, '=') > 0
}

func isCommit(text string) bool {
	return len(text) == 40 && skip(text, 0, isHexDigit) == 40
}

func parseGitVersion(text string) (Version, error) {
	ref, stated, ok := strings.Cut(strings.TrimPrefix(text, "git."), "=")
	if !ok {
		stated = "0"
	}
	if ref == "" || skip(ref, 0, isRefByte) < len(ref) {
		return Version{}, fmt.Errorf("invalid version %q: %q is not a git ref", text, ref)
	}
	base, err := parsePlainVersion(stated)
	if err != nil {
		return Version{}, err
	}
	return Version{text, base.key + string(tagEnd) + ref}, nil
}

// String returns the version as it was spelled.
func (v Version) String() string { return v.text }

// IsZero reports whether v is the zero Version.
func (v Version) IsZero() bool { return v.key == "" }

// Compare returns -1, 0 or 1 as v is older than, the same as or newer than w.
func (v Version) Compare(w Version) int { return strings.Compare(v.key, w.key) }

// Equal reports whether v and w are one version, however they are spelled.
func (v Version) Equal(w Version) bool { return v.key == w.key }

// GitRef returns the branch, tag or commit of a git version, and "" for any other.
func (v Version) GitRef() string {
	if !isGitVersion(v.text) {
		return ""
	}
	ref, _, _ := strings.Cut(strings.TrimPrefix(v.text, "git."), "=")
	return ref
}

// IsBareRef reports whether v is a git version that does not say what version it counts as.
func (v Version) IsBareRef() bool { return isGitVersion(v.text) && !strings.Contains(v.text, "=") }

// Base returns the version that a git version stands for: what follows its
// "=", or else 0. Any other version is its own base.
func (v Version) Base() Version {
	if !isGitVersion(v.text) {
		return v
	}
	_, stated, ok := strings.Cut(v.text, "=")
	if !ok {
		stated = "0"
	}
	return must(parsePlainVersion(stated))
}

// Components returns the runs of digits and of letters, as spelled and without
// a prerelease suffix: 1.02b-rc1 has "1", "02" and "b".
func (v Version) Components() []string {
	release, _, _ := splitPrerelease(appendComponents(nil, v.Base().text))
	return release
}

// IsDevelop reports whether a component is a branch name such as develop or main.
func (v Version) IsDevelop() bool {
	return slices.ContainsFunc(v.Components(), func(part string) bool { return infinityRank(part) >= 0 })
}

// IsPrerelease reports whether v is an alpha, a beta or a release candidate.
func (v Version) IsPrerelease() bool {
	_, stage, _ := splitPrerelease(appendComponents(make([]string, 0, 8), v.Base().text))
	return stage != stageFinal
}

// MarshalText returns the version as it was spelled.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.text), nil }

// UnmarshalText reads a version as ParseVersion does; no text gives the zero Version.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v = Version{}
	if len(text) > 0 {
		*v, err = ParseVersion(string(text))
	}
	return err
}
