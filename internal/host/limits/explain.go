package limits

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Explain names the limit that an error may be due to, or returns "". It goes by
// the text, as the error of a compiler, git or a build's process has nothing else.
func (l Limits) Explain(err error) string {
	text := strings.ToLower(err.Error())
	saysAny := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	const fewerJobs = "Raise it, or try a lower -j."
	switch {
	case saysAny("too many open files in system"):
		return "The whole machine has too many files open: its limit is the sysctl fs.file-max."
	case saysAny("too many open files"):
		return describe("open files", fewerJobs, l.Files)
	case saysAny("resource temporarily unavailable", "cannot fork", "can't fork", "create new os thread"):
		advice := "Raise it, end other programs of yours, or try a lower -j."
		return describe("processes and threads", advice, l.Tasks)
	case saysAny("cannot allocate memory", "out of memory", "memory exhausted", "page summary memory"):
		return describe("memory", fewerJobs, l.Mappings, l.Memory)
	case saysAny("signal: killed", "killed signal"): // which is how a control group enforces its limit
		return describe("memory", fewerJobs, l.Memory)
	case saysAny("file too large", "file size limit exceeded"):
		return describe("the size of a file", "Raise it.", rlimit(unix.RLIMIT_FSIZE, "-f", 1024))
	}
	return ""
}

func describe(resource, advice string, limits ...Limit) string {
	var settings []string
	for _, limit := range limits {
		if limit.Setting != "" {
			settings = append(settings, limit.Setting)
		}
	}
	if len(settings) == 0 {
		return ""
	}
	return "The limit on " + resource + " may be in the way: " + strings.Join(settings, ", and ") + ". " + advice
}
