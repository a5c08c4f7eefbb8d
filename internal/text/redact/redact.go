// Package redact hides the passwords and tokens of URLs, alone or in free text
// such as an error that quotes another program, or the log of a build.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// hidden stands in for a secret.
const hidden = "xxxxx"

// bucketParameters are those of rcache's own s3: URLs. They tell stores apart, and hold no secret.
var bucketParameters = []string{"endpoint", "region", "profile", "addressing"}

// URL hides the parts of a URL that may be secret: the user's name and
// password, and the value of every parameter that is not named as public. It takes
// malformed URLs too, and the addresses of git and CVS that have no scheme.
func URL(address string, public ...string) string {
	if strings.HasPrefix(address, "s3://") {
		public = bucketParameters
	}
	address = hideLogin(address)
	end := strings.IndexAny(address, "?#;")
	if end < 0 {
		return address
	}
	hide := func(parameter string) string { return hideValue(parameter, public) }
	return address[:end] + parameterPattern().ReplaceAllStringFunc(address[end:], hide)
}

// parameterPattern matches a separator and what follows it. A value may hold a question mark.
var parameterPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?#;&][^#;&]+`) })

func hideValue(parameter string, public []string) string {
	separator := parameter[:1]
	name, value, _ := strings.Cut(parameter[1:], "=")
	switch {
	case slices.Contains(public, name) && !strings.Contains(value, "@"):
		return parameter
	case strings.Trim(value, "=") != "":
		return separator + name + "=" + hidden
	case separator == "?" || separator == "&": // It may be a bare token, with the padding of base64.
		return separator + hidden
	}
	return parameter
}

func hideLogin(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		return hideBareLogin(address)
	}
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	login := authority
	_, port, _ := strings.Cut(authority, ":")
	if strings.Trim(port, "0123456789") != "" && !strings.ContainsAny(authority, "@[") {
		login = rest // What follows the colon is no port, so it starts a password that was not escaped.
	}
	at := strings.LastIndexByte(login, '@')
	if at < 0 {
		return address
	}
	if strings.Contains(scheme, "ssh") && !strings.Contains(login[:at], ":") {
		return address // With ssh, a lone user is never a token.
	}
	return scheme + "://" + hidden + rest[at:]
}

// hideBareLogin handles USER:PASSWORD@HOST:PATH, also after CVS's :METHOD:. A lone user, as in git@HOST, stays.
func hideBareLogin(address string) string {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || strings.HasPrefix(address, "/") || strings.HasPrefix(address, "file:") {
		return address
	}
	start := 0
	if strings.HasPrefix(address, ":") {
		start = strings.IndexByte(address[1:at], ':') + 2
	}
	user, _, hasPassword := strings.Cut(address[start:at], ":")
	if !hasPassword || strings.Contains(user, "@") {
		return address
	}
	return address[:start] + hidden + address[at:]
}

// Text applies [URL] to each URL in a message from a server, a library or a program.
func Text(text string) string {
	if !strings.Contains(text, "://") || !strings.ContainsAny(text, "@=?") {
		return text
	}
	return urlInText().ReplaceAllStringFunc(text, func(match string) string {
		address := strings.TrimRight(match, `'"):;,.]`)
		return URL(address) + match[len(address):]
	})
}

var urlInText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("[A-Za-z][A-Za-z0-9+.-]*://[^\\s\"<>`]+")
})

// Error returns err with [Text] applied to its message.
func Error(err error) error { return redactedError{err} }

type redactedError struct{ cause error }

func (e redactedError) Error() string { return Text(e.cause.Error()) }
func (e redactedError) Unwrap() error { return e.cause }
