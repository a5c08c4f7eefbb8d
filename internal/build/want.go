package build

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rcache/fetch"
	"rcache/internal/build/downloads"
)

// A Want is what a failed build seems to have lacked of the network.
type Want struct {
	Spec string // of the package, for the command that would mirror it
	// IsLikely is set if the build asked for anything, and URLs are what for, as far as is known.
	IsLikely bool
	URLs     []string
	// Absent tells of the files that its lock files name and that could not be had, and Gaps of those without a digest.
	Absent error
	Gaps   []string

	wasRecorded bool // so it had the network
}

// readLog looks at the output of the command that failed, for a build that had no proxy to tell.
func (w *Want) readLog(output []byte) {
	const complaints = `resolve host|name resolution|network is unreachable|connection refused|no such host|` +
		`(couldn't|failed to|unable to) connect|unknown ?host|name or service not known|EAI_AGAIN|ENOTFOUND`
	// A downloader that is told to be silent fails without a word.
	const downloader = `\A==> \S*\b(curl|wget)\b`
	w.IsLikely = regexp.MustCompile(`(?i)` + complaints + `|` + downloader).Match(output)
	if !w.IsLikely {
		return
	}
	mayName := regexp.MustCompile(`(?i)` + complaints + `|download|fetch|clon|curl|wget|transfer|unable|^--`)
	address := regexp.MustCompile(`https?://[^\s"'<>()\\\x60]*[^\s"'<>()\\\x60.,:;]`)
	for line := range strings.Lines(string(output)) {
		for _, url := range address.FindAllString(line, -1) {
			url = fetch.RedactExceptSelectors(url)
			isNamed := slices.ContainsFunc(w.URLs, func(other string) bool { return strings.HasPrefix(other, url) })
			if mayName.MatchString(line) && !isNamed {
				w.URLs = append(w.URLs, url)
			}
		}
	}
}

// add takes what the build's supply knows, which is better than its log.
func (w *Want) add(supply *downloads.Supply, outcome downloads.Outcome, wasRecorded bool) {
	w.Absent = supply.Absent
	w.Gaps = supply.Gaps
	w.wasRecorded = wasRecorded
	if len(outcome.Missed) > 0 {
		w.IsLikely = true
		w.URLs = outcome.Missed
	}
}

// advice returns lines to add to an error, or "".
func (w *Want) advice() string {
	var lines []string
	if w.Absent != nil {
		lines = append(lines, w.Absent.Error())
		lines = append(lines, fmt.Sprintf("`rcache mirror create -d MIRROR %s` mirrors those files.", w.Spec))
	}
	if w.IsLikely {
		const mostURLs = 5
		for _, url := range w.URLs[:min(len(w.URLs), mostURLs)] {
			lines = append(lines, "It could not download "+url)
		}
		lines = append(lines, w.Gaps...)
	}
	if w.IsLikely && !w.wasRecorded && w.Absent == nil {
		const format = "Builds have no network, so that a mirror has all they need. " +
			"`rcache mirror create -d MIRROR --record %s` builds it once where there is one, and keeps its downloads."
		lines = append(lines, fmt.Sprintf(format, w.Spec), "Or give --allow-network NAME.")
	}
	if len(lines) == 0 {
		return ""
	}
	return "\n  " + strings.Join(lines, "\n  ")
}
