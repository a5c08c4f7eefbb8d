// Package govalidator stands in for the library of that name, by a line in rcache's go.mod.
//
// The library compiles its regular expressions whenever a program starts, which was an eighth of
// rcache's start. Rekor's packages import it for one function, with which a Rekor server indexes
// its log. No verification calls that. If a later Rekor needs more, rcache no longer compiles.
package govalidator

import "net/mail"

// IsEmail reports whether text is an e-mail address and nothing else.
func IsEmail(text string) bool {
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text
}
