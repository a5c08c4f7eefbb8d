package ci

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"rcache/internal/config"
)

// Commands are the command lines of a run's jobs, as words.
type Commands struct {
	Job    []string // lacks the job's name
	Finish []string
	Plan   []string // for an engine that plans anew each time; lacks the specs

	// The variables that hold keys: for all that plan or build, and for the last job alone.
	BuilderKey, ReleaseKey string

	Promotes bool // the last job signs
}

func (c Commands) job(job *Job) string { return shellLine(append(slices.Clip(c.Job), job.Name)...) }

func (c Commands) lastKind() config.JobKind {
	if c.Promotes {
		return config.SigningJob
	}
	return config.ServiceJob
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w@%+=:,./-]+$`) })

// shellLine quotes words for a POSIX shell. A dollar sign stands outside the quotes, so that no
// engine finds one of its own expressions there, and a backquote is spelled out, as runners echo each line.
func shellLine(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !IsPlain(word) {
			escape := strings.NewReplacer("'", `'\''`, "$", `'\$'`, "`", `'"$(printf '\140')"'`)
			quoted[i] = "'" + escape.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// isExpression reports a value that only GitHub can work out, such as a secret.
func isExpression(value string) bool { return strings.Contains(value, "${{") }

// IsPlain reports whether text means the same to a shell and to every engine.
func IsPlain(text string) bool { return plainWord().MatchString(text) }
