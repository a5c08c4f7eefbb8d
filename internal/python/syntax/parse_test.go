package syntax_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/python/syntax"
	"rcache/internal/testenv"
)

// cases reads a file with one program on each line, in which ⏎ is a newline and → a tab.
// What follows ⇒ is part of the expected error.
func cases(tb testing.TB, name string) (programs, messages []string) {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(string(data), "\n"), "\n") {
		program, message, _ := strings.Cut(strings.NewReplacer("⏎", "\n", "→", "\t").Replace(line), " ⇒ ")
		programs, messages = append(programs, program), append(messages, message)
	}
	return programs, messages
}

func parse(t *testing.T, src string) *syntax.Module {
	t.Helper()
	m, err := syntax.Parse("t.py", []byte(src))
	if err != nil {
		t.Fatalf("%q: %v", src, err)
	}
	return m
}

func wantError(t *testing.T, src, message string) {
	t.Helper()
	_, err := syntax.Parse("t.py", []byte(src))
	if _, ok := errors.AsType[*syntax.Error](err); !ok || !strings.Contains(err.Error(), message) {
		t.Errorf("%.60q: got %v, want an error with %q", src, err, message)
	}
}

// shape prints a tree without its positions.
func shape(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return shape(v.Elem())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, shape(item))
		}
	case reflect.Struct:
		parts = []string{v.Type().Name()}
		for field, value := range v.Fields() {
			if field.Name != "Pos" {
				parts = append(parts, shape(value))
			}
		}
	default:
		return fmt.Sprintf("%#v", v)
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestValidProgramsParse(t *testing.T) {
	programs, _ := cases(t, "valid.txt")
	for _, src := range programs {
		parse(t, src)
	}
}

func TestInvalidProgramsGetAClearError(t *testing.T) {
	programs, messages := cases(t, "invalid.txt")
	for i, src := range programs {
		wantError(t, src, messages[i])
	}
}

func TestCPythonAgreesOnWhatIsValid(t *testing.T) {
	const judge = `
import json, sys
for src in json.load(sys.stdin):
    try:
        compile(src, "t.py", "exec")
        print(True)
    except SyntaxError:
        print(False)
`
	valid, _ := cases(t, "valid.txt")
	invalid, _ := cases(t, "invalid.txt")
	programs := slices.Concat(valid, invalid)
	input, _ := json.Marshal(programs)
	cmd := exec.Command(testenv.Program(t, "python3"), "-c", judge)
	cmd.Stdin = strings.NewReader(string(input))
	out, err := cmd.Output()
	verdicts := strings.Fields(string(out))
	if err != nil || len(verdicts) != len(programs) {
		t.Fatalf("%d verdicts for %d programs: %v", len(verdicts), len(programs), err)
	}
	for i, src := range programs {
		if (verdicts[i] == "True") != (i < len(valid)) {
			t.Errorf("%q: CPython says valid is %s", src, verdicts[i])
		}
	}
}

func TestSpellingsOfOneProgramGiveOneTree(t *testing.T) {
	for _, pair := range [][2]string{
		{"a + b * c - d", "(a + (b * c)) - d"},
		{"-a ** -b ** c", "-(a ** (-(b ** c)))"},
		{"a | b ^ c & d << e + f", "a | (b ^ (c & (d << (e + f))))"},
		{"not a == b and c or d and e", "((not (a == b)) and c) or (d and e)"},
		{"a if b else c if d else lambda: e or f", "a if b else (c if d else (lambda: (e or f)))"},
		{"x = 0x10, 0o20, 0b1_0000, 1_6.0", "x = (16, 16, 16, 1.6e1)"},
		{`"\x41\101\u0041\n\q" 'b' r"\n"`, "'''AAA\n\\\\qb\\\\n'''"},
		{`b"\xff\u0041"`, `b"\377\\u0041"`},
		{`f"a{{{b = }" "c"`, `f"a{{b = {b!r}c"`},
		{`f"{d["k"]:{f"{w}"}} {"\n".join(x) # note` + "\n}\"", `f"""{d['k']:{f'{w}'}} {'\n'.join(x)}"""`},
		{"with (a as b, c): pass", "with a as b, c: pass"},
		{"if a: b\nelif c: d", "if a:\n b\nelse:\n if c:\n  d"},
		{"\ufeffif a:\r\n\tb = '''x\r\ny'''\r\n\r\n\fc", "if a:\n  b = 'x\\ny'\nc\n"},
		{"ﬁ = 1", "fi = 1"},
		{"", "\n  # nothing\n  "},
	} {
		got := shape(reflect.ValueOf(parse(t, pair[0])))
		want := shape(reflect.ValueOf(parse(t, pair[1])))
		if got != want {
			t.Errorf("%q and %q differ:\n%s\n%s", pair[0], pair[1], got, want)
		}
	}
}

func TestPositionsCountEveryKindOfLineBreak(t *testing.T) {
	var got []string
	syntax.Inspect(parse(t, "'''\n'''; a\r\n# c\nf'''\n{b}''' + \\\n  c\n[\n d]\n'\\\n'; e"), func(n syntax.Node) bool {
		if name, ok := n.(*syntax.Name); ok {
			got = append(got, fmt.Sprintf("%s:%d:%d", name.ID, name.Line(), name.Col()))
		}
		return true
	})
	if want := []string{"a:2:6", "b:5:2", "c:6:3", "d:8:2", "e:10:4"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAFunctionsOwnYieldMakesItAGenerator(t *testing.T) {
	outer := parse(t, "def f():\n def g(): yield\n return g").Body[0].(*syntax.FuncDef)
	if inner := outer.Body[0].(*syntax.FuncDef); outer.IsGenerator || !inner.IsGenerator {
		t.Errorf("outer %v, inner %v", outer.IsGenerator, inner.IsGenerator)
	}
}

func TestUnsupportedPythonIsNamed(t *testing.T) {
	for src, what := range map[string]string{
		"async def f(): pass":          "async",
		"def f(): await x":             "async",
		"match x:\n case 1: pass":      "the match statement",
		"match (x):\n case 1: pass":    "the match statement",
		"type X = int":                 "the type statement",
		"def f[T](): pass":             "type parameters",
		"try: pass\nexcept* E: pass":   "except*",
		"1j":                           "complex numbers",
		`"\N{DEGREE SIGN}"`:            `\N{name}`,
		`f"{x}\N{DEGREE SIGN}" "\x41"`: `\N{name}`,
	} {
		wantError(t, src, "rcache does not support "+what)
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	const many = 100_000
	wantError(t, strings.Repeat("(", many), "too many nested brackets")
	wantError(t, strings.Repeat(`f"{`, many), "too many nested brackets")
	wantError(t, strings.Repeat("-", many)+"1", "nested too deeply")
	wantError(t, strings.Repeat("lambda: ", many)+"1", "nested too deeply")
	wantError(t, "a"+strings.Repeat("+a", many), "nested too deeply")
	wantError(t, "a"+strings.Repeat(".a", many), "nested too deeply")
	wantError(t, "if a: b\n"+strings.Repeat("elif a: b\n", many), "nested too deeply")
	wantError(t, strings.Repeat("9", many), "digits")
	wantError(t, strings.Repeat("\n", 5<<20), "larger than 4 MiB")
	wantError(t, "a\n# caf\xe9", "t.py:2:6: byte 0xe9 is not UTF-8")
	wantError(t, "a\x00", "t.py:1:2: byte 0x00")
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"valid.txt", "invalid.txt"} {
		programs, _ := cases(f, name)
		for _, src := range programs {
			f.Add(src)
		}
	}
	f.Fuzz(func(t *testing.T, src string) {
		m, err := syntax.Parse("t.py", []byte(src))
		if err != nil {
			if strings.Contains(err.Error(), "internal error in") {
				t.Fatal(err)
			}
			return
		}
		syntax.Inspect(m, func(n syntax.Node) bool {
			if line := n.Start().Line(); line < 1 || line > len(src)+1 {
				t.Fatalf("a %T is on line %d", n, line)
			}
			return true
		})
	})
}
