package build

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
)

// A Failure is a recipe's build that went wrong.
type Failure struct {
	Cause      error
	Log, Stage string
	Took       time.Duration
	Excerpt    []string // of the log
	Want       Want
}

func (f *Failure) Error() string {
	var text strings.Builder
	text.WriteString(f.Cause.Error())
	for _, line := range f.Excerpt {
		text.WriteString("\n  | " + line)
	}
	text.WriteString(f.Want.advice())
	if strings.ContainsAny(f.Log+f.Stage, ` '"`) { // the logs lie beside the build root
		text.WriteString("\n  Many builds fail on a space or a quote in a path. " +
			"RCACHE_HOME moves the build root, and TMPDIR or config:build_stage the stage.")
	}
	text.WriteString("\n  The whole log is " + f.Log + ", and the stage is kept in " + f.Stage)
	return text.String()
}

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Cause }

// readLog fills in what the end of the log tells. A log that cannot be read tells nothing.
func (f *Failure) readLog(log *os.File, hadNetwork bool) {
	const mostBytes = 4 << 20
	info, err := log.Stat()
	if err != nil {
		return
	}
	tail, _ := io.ReadAll(io.NewSectionReader(log, max(0, info.Size()-mostBytes), mostBytes))
	// rcache starts the line of each command with this mark, and it is the last that failed.
	tail = tail[bytes.LastIndex(tail, []byte("\n==> "))+1:]
	f.Excerpt = excerpt(strings.FieldsFunc(string(tail), func(c rune) bool { return c == '\n' || c == '\r' }))
	if !hadNetwork {
		f.Want.readLog(tail)
	}
}

// excerpt picks the first errors, which a parallel make buries under later output, and the last lines.
func excerpt(lines []string) []string {
	const mostErrors, linesAfter, lastLines, longestLine = 3, 3, 10, 400
	isError := regexp.MustCompile(
		`(^|[\s:])(error|Error|ERROR)( at |:| #)|undefined reference|: (command )?not found$|^Traceback `)
	var picked []string
	errorsSeen := 0
	until := 0
	for i, line := range lines {
		if i >= until && errorsSeen < mostErrors && isError.MatchString(line) {
			errorsSeen++
			until = i + 1 + linesAfter
		}
		switch {
		case i < until || i >= len(lines)-lastLines:
			if len(line) > longestLine {
				line = strings.ToValidUTF8(line[:longestLine/2]+" ... "+line[len(line)-longestLine/2:], "")
			}
			picked = append(picked, line)
		case len(picked) > 0 && picked[len(picked)-1] != "...":
			picked = append(picked, "...")
		}
	}
	return picked
}
