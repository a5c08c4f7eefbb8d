package relocate_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
	"rcache/relocate"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o777); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

// compile returns the bytes of a C program or library.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	write(t, dir+"/a.c", source)
	run(t, testenv.Program(t, "gcc"), append([]string{"-O2", "-o", dir + "/a", dir + "/a.c"}, flags...)...)
	content, err := os.ReadFile(dir + "/a")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestScriptRunsUnderShortDeepAndOddPrefixes(t *testing.T) {
	from := "/gone/" + strings.Repeat("padding/", 36) + "x"
	for _, language := range []struct{ name, argument, code string }{
		{"sh", "-e", `case $- in *e*) echo "$# $1";; esac`},
		{"python3", "-O", `# coding: latin-1
"""Doc."""
from __future__ import annotations
import sys
if not __debug__ and __doc__ and sys._getframe().f_lineno == 6 and len("é") == 2:
    print(len(sys.argv) - 1, sys.argv[1])`},
		{"sh", "-u", "tail -n +3 \"$0\" | sed \"s/ARGS/$# $1/\"; exit\nARGS"},
		{"perl", "-l -w", `print scalar(@ARGV), " $ARGV[0]" if $^W && __LINE__ == 2;`},
		{"perl", "-l", `print scalar(@ARGV), " $ARGV[0]";`},
	} {
		folders := map[string]string{
			"short": "s",
			"deep":  strings.Repeat("deep/", 80) + "d",
			"odd":   `it's a $HOME "dir" -x #:`,
		}
		for name, folder := range folders {
			t.Run(language.name+"/"+name, func(t *testing.T) {
				to := filepath.Join(t.TempDir(), folder)
				line := "#!" + from + "/bin/" + language.name + " " + language.argument
				script, err := move(line+"\n"+language.code+"\n", from, to)
				if err != nil {
					t.Fatal(err)
				}
				// An older kernel cuts the line off, which must not reach what env reads.
				first, _, _ := strings.Cut(script, "\n")
				if read, _, _ := strings.Cut(first, " #"); len(read) > 127 {
					t.Errorf("an older kernel would cut this off: %s", first)
				}
				write(t, to+"/bin/script", script)
				if err := os.Symlink(testenv.Program(t, language.name), to+"/bin/"+language.name); err != nil {
					t.Fatal(err)
				}
				commands := [][]string{{to + "/bin/script"}}
				if language.name == "perl" { // it reads its switches from the first line itself
					commands = append(commands, []string{to + "/bin/perl", to + "/bin/script"})
				}
				for _, command := range commands {
					if got := run(t, command[0], append(command[1:], "a  $b", "c")...); got != "2 a  $b\n" {
						t.Errorf("got %q from\n%s", got, script)
					}
				}
			})
		}
	}
}

func TestSearchPathKeepsItsTagOrderAndOrigin(t *testing.T) {
	from := "/gone/" + strings.Repeat("x", 40)
	for flag, want := range map[string]func(*relocate.Linkage) []string{
		"--disable-new-dtags": func(l *relocate.Linkage) []string { return l.RPath },
		"--enable-new-dtags":  func(l *relocate.Linkage) []string { return l.RunPath },
	} {
		searchPath := "/unused:" + from + "/lib64:$ORIGIN/../lib:" + from + "/lib"
		old := compile(t, "int main(void) { return 0; }", "-Wl,"+flag+",-rpath,"+searchPath)
		moved, err := move(old, from, "/new")
		if err != nil {
			t.Fatal(err)
		}
		linkage := relocate.ReadLinkage(strings.NewReader(moved))
		got := want(linkage)
		hasOneTag := len(linkage.RPath)+len(linkage.RunPath) == len(got)
		if !slices.Equal(got, []string{"/unused", "/new/lib64", "$ORIGIN/../lib", "/new/lib"}) || !hasOneTag {
			t.Errorf("%s: %+v", flag, linkage)
		}
		if len(moved) != len(old) || strings.Contains(moved, "/gone") {
			t.Errorf("%s: the size changed, or a part of the old prefix is left", flag)
		}
	}
}

// GNU ld stores the symbol "lib" as the tail of an RPATH that ends in /lib.
func TestSymbolThatSharesTheSearchPathsTailSurvives(t *testing.T) {
	from := "/gone/" + strings.Repeat("x", 20)
	old := compile(t, "int lib(void) { return 7; }", "-shared", "-fPIC", "-s", "-Wl,-rpath,"+from+"/lib")
	if strings.Contains(old, "\x00lib\x00") {
		t.Skip("this linker does not merge tails")
	}
	for length := 2; length <= len(from); length++ {
		to := "/" + strings.Repeat("n", length-1)
		moved, err := move(old, from, to)
		if err != nil {
			t.Fatal(err)
		}
		file, err := elf.NewFile(strings.NewReader(moved))
		if err != nil {
			t.Fatal(err)
		}
		symbols, _ := file.DynamicSymbols()
		paths, _ := file.DynString(elf.DT_RUNPATH)
		survives := slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "lib" })
		if !survives || filepath.Clean(paths[0]) != to+"/lib" {
			t.Errorf("to %s: search path %q, symbols %v", to, paths, symbols)
		}
	}
	_, err := move(old, from, from+"abc")
	if misfit, ok := errors.AsType[*relocate.FitError](err); !ok || misfit.Excess != 3 {
		t.Errorf("got %v; want an excess of 3", err)
	}
}

func TestInterpreterMoves(t *testing.T) {
	from, to := "/gone/"+strings.Repeat("x", 200), t.TempDir()
	loader := relocate.ReadLinkage(strings.NewReader(compile(t, "int main(void) { return 0; }"))).Interpreter
	const source = "#include <stdio.h>\nint main(void) { puts(\"ran\"); }"
	moved, err := move(compile(t, source, "-Wl,--dynamic-linker="+from+"/ld.so"), from, to)
	if err := errors.Join(err, os.Symlink(loader, to+"/ld.so")); err != nil {
		t.Fatal(err)
	}
	write(t, to+"/program", moved)
	if got := run(t, to+"/program"); got != "ran\n" {
		t.Errorf("got %q", got)
	}
}

func TestLinkageAgreesWithTheStandardLibrary(t *testing.T) {
	program := []byte(compile(t, "#include <math.h>\nint main(int n, char **v) { return pow(n, n); }", "-lm"))
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	needed, _ := file.ImportedLibraries()
	needs, _ := file.DynamicVersionNeeds()
	versions := map[string][]string{}
	for _, library := range needs {
		for _, version := range library.Needs {
			versions[library.Name] = append(versions[library.Name], version.Dep)
		}
	}
	got := relocate.ReadLinkage(bytes.NewReader(program))
	if len(needed) < 2 || !slices.Equal(got.Needed, needed) || !reflect.DeepEqual(got.Versions, versions) {
		t.Errorf("got %+v; want %v and %v", got, needed, versions)
	}
	for size := 0; size < len(program); size += 97 {
		if _, err := scan(program[:size], relocate.MinPart, relocate.Prefix{Path: "/lib64"}); err != nil {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
}

func TestPathForDebuggersMovesIfItFitsAndOtherwiseStays(t *testing.T) {
	const source = "#line 1 \"/opt/old/src/a.c\"\nint main(void) { return 0; }"
	dir := t.TempDir()
	write(t, dir+"/odd", "a member of odd length.")
	write(t, dir+"/a.o", compile(t, source, "-c", "-g", "-gz=none"))
	write(t, dir+"/holder.o", compile(t, `const char *data = "/opt/old/share";`, "-c"))
	write(t, dir+"/a.py", "print(1)\n")
	made := func(command string) string {
		run(t, "sh", "-ec", `cd "$0"; rm -f out; `+command, dir)
		return string(testenv.Must(os.ReadFile(dir + "/out")))
	}
	const call = `c.compile("a.py", "out", "/opt/old/src/a.py", invalidation_mode=c.PycInvalidationMode.`
	python := testenv.Program(t, "python3") + ` -c 'import py_compile as c; ` + call
	for name, old := range map[string]string{
		"program":        compile(t, source, "-g", "-gz=none"),
		"static library": made("ar q out odd a.o a.o"),
		"bytecode":       made(python + "TIMESTAMP)'"),
	} {
		for to, want := range map[string]string{"/opt/new": "/opt/new/src", "/opt/longer": "/opt/old/src"} {
			if moved, err := move(old, "/opt/old", to); err != nil || !strings.Contains(moved, want) {
				t.Errorf("%s to %s: %v, or the file lacks %s", name, to, err, want)
			}
		}
	}
	for name, old := range map[string]string{
		"data in a static library":     made("ar q out a.o holder.o"),
		"bytecode that is not checked": made(python + "UNCHECKED_HASH)'"),
	} {
		if _, err := move(old, "/opt/old", "/opt/longer"); err == nil {
			t.Errorf("%s: the longer path was let through", name)
		}
	}
}
