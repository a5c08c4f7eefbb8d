package regex_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/python/regex"
	"rcache/internal/testenv"
)

var fragments = strings.Fields(`a a b é . \w \W \d \s \b ^ $ \A \Z \. \n - ] { } , [ab] [^a] [a-c\d] [\W] []-] [
	* + ? *? +? {2} {,2} {1,} | | ( ( (?: (?i: (?s: (?= (?! ) ) ) (a|b) (?P<n>a) (?<=a) (?<!\d) (b)\1 \q`)

func pick(r *rand.Rand, from []string, most int) string {
	var b strings.Builder
	for range 1 + r.IntN(most) {
		b.WriteString(from[r.IntN(len(from))])
	}
	return b.String()
}

// spans lists where a pattern matches, or says that it is malformed.
func spans(t *testing.T, pattern, text string, flags regex.Flags) string {
	re, err := regex.Compile(pattern, flags)
	if err != nil {
		return "error"
	}
	found := ""
	if _, err := re.Scan(text, 0, func(_ string, m *regex.Match) error {
		start, end := m.Span(0)
		found += fmt.Sprintf("(%d, %d)", start, end)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestGeneratedPatternsMatchAsInCPython(t *testing.T) {
	const judge = `
import json, re, sys
for case in json.load(sys.stdin):
    try:
        print(*(m.span() for m in re.finditer(case["Pattern"], case["Text"], case["Flags"])), sep="")
    except re.error:
        print("error")
`
	cases := make([]struct {
		Pattern, Text string
		Flags         regex.Flags
	}, 5000)
	r := rand.New(rand.NewPCG(1, 2))
	for i := range cases {
		c := &cases[i]
		// Possessive quantifiers are newer than some versions of CPython.
		c.Pattern = strings.NewReplacer("*+", "*", "++", "+", "?+", "?", "}+", "}").Replace(pick(r, fragments, 6))
		c.Text = pick(r, strings.Split("aabbAé1 .-\n", ""), 10)
		c.Flags = []regex.Flags{0, regex.IgnoreCase, regex.Multiline | regex.DotAll, regex.ASCII}[i%4]
	}
	input, _ := json.Marshal(cases)
	cmd := exec.Command(testenv.Program(t, "python3"), "-W", "ignore", "-c", judge)
	cmd.Stdin = strings.NewReader(string(input))
	out, err := cmd.Output()
	answers := strings.Split(string(out), "\n")
	if err != nil || len(answers) != len(cases)+1 {
		t.Fatalf("%d answers: %v", len(answers)-1, err)
	}
	for i, c := range cases {
		if got := spans(t, c.Pattern, c.Text, c.Flags); got != answers[i] {
			t.Errorf("%q in %q with flags %d: got %s, want %s", c.Pattern, c.Text, c.Flags, got, answers[i])
		}
	}
}

func TestPossessiveQuantifiersGiveNothingBack(t *testing.T) {
	for pattern, want := range map[string]string{
		`a*+a`: "", `(?:a|b)++c`: "(0, 4)", `(?>a+)ab`: "", `[ab]{1,2}+b`: "(0, 3)",
	} {
		if got := spans(t, pattern, "aabc", 0); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestReplacingKeepsBytesThatAreNotUTF8(t *testing.T) {
	re, err := regex.Compile(`CC=(.*)`, 0)
	if err != nil {
		t.Fatal(err)
	}
	got, err := re.Replace("\xe9 é CC=\xffgcc\n\xc3", 0, func(m *regex.Match) (string, error) {
		return m.Expand(`<\1>`)
	})
	if want := "\xe9 é <\xffgcc>\n\xc3"; got != want {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}

func FuzzCompile(f *testing.F) {
	for _, fragment := range fragments {
		f.Add("(a)"+fragment, `\1\g<0>\n`)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if _, err := regex.Compile(pattern, 0); err != nil {
			if _, ok := errors.AsType[*regex.Error](err); !ok {
				t.Fatalf("%T: %v", err, err)
			}
		}
		re, err := regex.Compile(regex.Escape(pattern), regex.Verbose)
		if err != nil {
			t.Fatal(err)
		}
		m, err := re.FindIn(pattern, regex.Whole, 0, len(pattern))
		if m == nil {
			t.Fatalf("%q does not match itself when escaped: %v", pattern, err)
		}
		if expanded, err := m.Expand(strings.ReplaceAll(text, `\`, `\\`)); expanded != text {
			t.Fatalf("%q expands to %q: %v", text, expanded, err)
		}
		_, _ = m.Expand(text) // It must not panic.
	})
}
