package ci

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rcache/internal/build"
)

// Summaries are the files that describe a run's results. Either may be empty, or - for standard output.
type Summaries struct{ JUnit, Markdown string }

// Summaries returns the files in a run's folder.
func (r *Run) Summaries() Summaries {
	return Summaries{filepath.Join(r.Dir, junitFile), filepath.Join(r.Dir, markdownFile)}
}

const (
	junitFile    = "junit.xml"
	markdownFile = "summary.md"
)

// Write writes the files, and makes their folders.
func (s Summaries) Write(results []Result) error {
	write := func(path string, render func([]Result) []byte) error {
		switch path {
		case "":
			return nil
		case "-":
			_, err := os.Stdout.Write(render(results))
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return os.WriteFile(path, render(results), 0o666)
	}
	return errors.Join(write(s.JUnit, junit), write(s.Markdown, markdown))
}

// A tally sorts results.
type tally struct {
	cached, reused, spliced, built, failed, blocked []Result
	seconds                                         float64
}

func tallyOf(results []Result) (t tally) {
	for _, r := range results {
		switch t.seconds += r.Seconds; {
		case r.Blocked:
			t.blocked = append(t.blocked, r)
		case r.Status == build.Failed:
			t.failed = append(t.failed, r)
		case r.Status == build.Built:
			t.built = append(t.built, r)
		case r.Status == build.Reused:
			t.reused = append(t.reused, r)
		case r.Status == build.Spliced:
			t.spliced = append(t.spliced, r)
		case r.Status == build.Cached:
			t.cached = append(t.cached, r)
		}
	}
	return t
}

// all returns the results, the worst first.
func (t tally) all() []Result {
	return slices.Concat(t.failed, t.blocked, t.built, t.spliced, t.reused, t.cached)
}

// Count sums results up in a line.
func Count(results []Result) string {
	t := tallyOf(results)
	const counts = "%d cached, %d built, %d failed, %d not tried"
	text := fmt.Sprintf(counts, len(t.cached), len(t.built), len(t.failed), len(t.blocked))
	if len(t.reused) > 0 {
		text += fmt.Sprintf(", %d reused", len(t.reused))
	}
	if len(t.spliced) > 0 {
		text += fmt.Sprintf(", %d spliced", len(t.spliced))
	}
	return text
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func junit(results []Result) []byte {
	t := tallyOf(results)
	suite := junitSuite{
		Name: "rcache", Failures: len(t.failed), Skipped: len(t.blocked), Time: fmt.Sprintf("%.3f", t.seconds),
	}
	for _, r := range t.all() {
		output := strings.TrimSpace(string(r.Status) + "\n" + r.Log + "\n" + r.Reason)
		c := junitCase{Class: r.Name, Name: r.String(), Time: fmt.Sprintf("%.3f", r.Seconds), Output: output}
		if r.Blocked {
			c.Skipped = &junitNote{Message: r.Error}
		} else if r.Status == build.Failed {
			c.Failure = &junitNote{Message: r.Error, Text: r.detail()}
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Tests = len(suite.Cases)
	data, _ := xml.MarshalIndent(suite, " ", " ") // it holds only text and numbers
	return fmt.Appendf(nil, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data)
}

// detail is the error and the log's excerpt, without a terminal's colours and controls.
func (r Result) detail() string {
	text := strings.ToValidUTF8(strings.Join(append([]string{r.Error}, r.Excerpt...), "\n"), "?")
	return regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f]`).ReplaceAllString(text, "")
}

func markdown(results []Result) []byte {
	// GitHub shows no summary of over 1 MiB.
	const mostFailures, mostRows = 30, 1000
	t := tallyOf(results)
	out := fmt.Appendf(nil, "## rcache\n\n%s.", Count(results))
	if all := len(t.all()); all > 0 {
		hitRate := 100 * (len(t.cached) + len(t.reused)) / all
		out = fmt.Appendf(out, " The hit rate is %d%%, and the builds took %s in all.", hitRate, duration(t.seconds))
	}
	out = append(out, '\n')
	for _, r := range t.failed[:min(len(t.failed), mostFailures)] {
		// Indented, since a log could end a fenced block.
		indented := strings.ReplaceAll(r.detail(), "\n", "\n    ")
		out = fmt.Appendf(out, "\n### %s failed\n\n    %s\n", markdownText(r.String()), indented)
		if r.Log != "" {
			out = fmt.Appendf(out, "\nThe whole log is %s.\n", markdownText(r.Log))
		}
	}
	slices.SortStableFunc(t.built, func(a, b Result) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for i := range t.blocked {
		t.blocked[i].Status = "not tried"
	}
	rows := t.all()
	out = append(out, "\n| Package | Status | Time | Host | Why |\n|---|---|---|---|---|\n"...)
	for _, r := range rows[:min(len(rows), mostRows)] {
		took := ""
		if r.Seconds > 0 {
			took = duration(r.Seconds)
		}
		name := markdownText(r.String())
		host, why := markdownText(r.Host), markdownText(r.Reason)
		out = fmt.Appendf(out, "| %s | %s | %s | %s | %s |\n", name, r.Status, took, host, why)
	}
	if len(rows) > mostRows {
		out = fmt.Appendf(out, "\nAnd %d more.\n", len(rows)-mostRows)
	}
	return out
}

var markdownText = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "|", `\|`, "$", `\$`,
	"<", "&lt;", "&", "&amp;", "\n", " ", "\r", " ",
).Replace
