package fetch

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// netrc holds logins by lower-case host name.
type netrc map[string]*url.Userinfo

func readNetrc(name string) (netrc, error) {
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseNetrc(string(text)), nil
}

// parseNetrc leaves out the "default" entry: recipes name thousands of hosts,
// and none should get a password that was not meant for it.
func parseNetrc(text string) netrc {
	logins := netrc{}
	var machine, login, password string
	finish := func() {
		if machine != "" && logins[machine] == nil && login+password != "" {
			logins[machine] = url.UserPassword(login, password)
		}
		machine, login, password = "", "", ""
	}
	words := netrcWords(text)
	for i := 0; i < len(words); i++ {
		keyword := words[i]
		if keyword == "default" || keyword == "machine" {
			finish()
		}
		if keyword == "default" || i+1 == len(words) {
			continue
		}
		switch i++; keyword {
		case "machine":
			machine = strings.ToLower(words[i])
		case "login":
			login = words[i]
		case "password":
			password = words[i]
		}
	}
	finish()
	return logins
}

// netrcWords splits the text into words, without comments and macros.
func netrcWords(text string) []string {
	var words []string
	inMacro := false
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if inMacro = inMacro && line != "" || strings.HasPrefix(line, "macdef"); inMacro {
			continue
		}
		for line != "" && (line[0] != '#' || len(words) > 0 && words[len(words)-1] == "password") {
			word := strings.Fields(line)[0]
			length := len(word)
			if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
				word, _ = strconv.Unquote(quoted)
				length = len(quoted)
			}
			words = append(words, word)
			line = strings.TrimSpace(line[length:])
		}
	}
	return words
}
