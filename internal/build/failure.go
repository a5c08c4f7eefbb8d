package build

import (
	"io"
	"os"
	"strings"
)

// A Failure is a recipe's build that went wrong.
type Failure struct {
	Cause      error
	Log, Stage string
	LastLines  []string // of the log
}

func (f *Failure) Error() string {
	var text strings.Builder
	text.WriteString(f.Cause.Error())
	for _, line := range f.LastLines {
		text.WriteString("\n  | " + line)
	}
	text.WriteString("\n  The whole log is " + f.Log + ", and the stage is kept in " + f.Stage)
	return text.String()
}

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Cause }

// lastLines returns the end of a log, or nothing if it cannot be read.
func lastLines(log *os.File) []string {
	const mostLines, mostBytes, longestLine = 20, 64 << 10, 400
	info, err := log.Stat()
	if err != nil {
		return nil
	}
	tail, _ := io.ReadAll(io.NewSectionReader(log, max(0, info.Size()-mostBytes), mostBytes))
	lines := strings.FieldsFunc(string(tail), func(c rune) bool { return c == '\n' || c == '\r' })
	lines = lines[max(0, len(lines)-mostLines):]
	for i, line := range lines {
		if len(line) > longestLine {
			lines[i] = strings.ToValidUTF8(line[:longestLine/2]+" ... "+line[len(line)-longestLine/2:], "")
		}
	}
	return lines
}
