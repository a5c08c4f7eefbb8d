package redact

import (
	"regexp"
	"sync"
)

// Code hides the passwords and tokens of URLs in a recipe or in configuration. Unlike
// [Text], it changes only what is surely secret, since the result must still work: it
// leaves placeholders such as {0} and %s, and the suffix that tells the kind of an archive.
func Code(text []byte) []byte {
	return urlInCode().ReplaceAllFunc(text, func(address []byte) []byte {
		if !anonymousLogin().Match(address) {
			address = secretLogin().ReplaceAll(address, []byte("://"+hidden+"@"))
		}
		return secretParameter().ReplaceAll(address, []byte("${1}"+hidden))
	})
}

// literal is one character of a secret, or an escape such as %2F.
const literal = `(?:[\w~+=!*$-]|%[0-9A-Fa-f]{2})`

var (
	urlInCode      = lazyPattern(`://[^\s"'<>]+`)
	anonymousLogin = lazyPattern(`^://(?:anonymous|ftp):`)
	// A long user name with no password is a token.
	secretLogin = lazyPattern(`^://(?:(?:` + literal + `|\.)*:(?:` + literal + `|[.,;:&()@])+|` + literal + `{20,})@`)
	// The dots of a value count only between long parts, as in a JWT. JSON may spell & as \u0026.
	secretParameter = lazyPattern(`(?i)((?:[?&;]|\\u0026)` +
		`[\w-]*(?:sig|token|key|secret|pass|pw|cred|auth|jwt|policy)[\w-]*=)` +
		`(?:` + literal + `|/|\.` + literal + `{5})+`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// A Login is the value of a variable that the external at a prefix sets, before and after [Code].
type Login struct {
	Prefix   string `json:"prefix"`
	Variable string `json:"variable"`
	Hidden   string `json:"hidden"`
	Whole    string `json:"whole"`
}
