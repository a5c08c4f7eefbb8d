// Package redact hides the passwords and tokens of the URLs in free text, such as
// an error that quotes another program, or the log of a build.
package redact

import (
	"regexp"
	"strings"
	"sync"

	"rcache/fetch"
)

// urlPattern ends a URL where prose or a shell would.
var urlPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("://[^\\s\"<>`]*[^\\s\"<>`'.,:;)\\]]")
})

// Text returns the text with each URL as [fetch.Redact] shows it.
func Text(text string) string {
	if !strings.Contains(text, "://") || !strings.ContainsAny(text, "@=") {
		return text
	}
	const anyScheme = "url"
	return urlPattern().ReplaceAllStringFunc(text, func(rest string) string {
		return strings.TrimPrefix(fetch.Redact(anyScheme+rest), anyScheme)
	})
}
