package config

import (
	"rcache/internal/text/redact"
	"rcache/spec"
)

// hideLogins takes the passwords of URLs, such as a proxy's, out of the variables that an external sets. Its
// attributes are part of its hash, and so of every lock and entry that uses it. Builds get them from
// [Config.Logins].
func (r *reader) hideLogins(external *spec.External) {
	environment, _ := external.Attributes["environment"].(map[string]any)
	variables, _ := environment["set"].(map[string]any)
	for name, value := range variables {
		whole, _ := value.(string)
		hidden := string(redact.Code([]byte(whole)))
		if hidden != whole {
			variables[name] = hidden
			login := redact.Login{Prefix: external.Prefix, Variable: name, Hidden: hidden, Whole: whole}
			r.logins = append(r.logins, login)
		}
	}
}
