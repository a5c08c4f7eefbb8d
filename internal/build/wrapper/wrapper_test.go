package wrapper

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

// TestMain lets the test program stand in for rcache behind the links.
func TestMain(m *testing.M) {
	if Invoked(os.Args[0]) {
		fmt.Fprintln(os.Stderr, Exec(os.Args))
		os.Exit(1)
	}
	m.Run()
}

func TestRewrite(t *testing.T) {
	dependencies := map[string]string{
		"STORE_INCLUDE_DIRS": "/store/z/include", "INCLUDE_DIRS": "/ext/include",
		"STORE_LINK_DIRS": "/store/z/lib", "STORE_RPATH_DIRS": "/store/own/lib:/store/z/lib",
		"MANAGED_DIRS": "/store",
	}
	flags := map[string]string{
		"CFLAGS": "-O1", "CXXFLAGS": "-O2", "FFLAGS": "-O3", "CPPFLAGS": "-DX -I/flag",
		"LDFLAGS": "-s", "LDLIBS": "m -ldl",
		"ALWAYS_CFLAGS": "-m64", "TARGET_ARGS_CC": "-march=x",
	}
	tags := map[string]string{"DTAGS_TO_ADD": "--disable-new-dtags", "DTAGS_TO_STRIP": "--enable-new-dtags"}
	werror := map[string]string{
		"COMPILER_FLAGS_KEEP":    "-Werror=format*",
		"COMPILER_FLAGS_REPLACE": "-Werror-|-Wno-error= -Werror|-Wno-error",
	}
	for _, c := range []struct {
		name     string
		env      map[string]string
		in, want string
	}{
		{"version query", dependencies, "cc --version", "--version"},
		{"built-in folders probe", flags, "cc -v a.c", "-m64 -v a.c"},
		{"compile gets no linker flags", dependencies, "cc -c a.c", "-I/store/z/include -I/ext/include -c a.c"},
		{"system folders come last", dependencies, "cc -I/usr/include -I /opt/x -I. -I/storehouse -c a.c",
			"-I. -I/store/z/include -I/opt/x -I/storehouse -I/ext/include -I/usr/include -c a.c"},
		{"isystem spreads to dependencies", dependencies, "c++ -isystem /opt/x -Ia -E a.c",
			"-Ia -isystem /store/z/include -isystem /opt/x -isystem /ext/include -E a.c"},
		{"link", dependencies, "cc -L/usr/lib a.o -Wl,-rpath,/store/z/lib,-rpath,$ORIGIN -lz",
			"-I/store/z/include -I/ext/include -L/store/z/lib -L/usr/lib " +
				"-Wl,-rpath,/store/z/lib -Wl,-rpath,$ORIGIN -Wl,-rpath,/store/own/lib a.o -lz"},
		{"every spelling of rpath", nil,
			"cc -Wl,-rpath -Wl,/a -Xlinker --rpath -Xlinker /b -Wl,-z,now,-rpath=/c -Wl,-rpath-link,/d a.o",
			"-Wl,-rpath,/a -Wl,-rpath,/b -Wl,-rpath,/c -Wl,-z,now -Wl,-rpath-link,/d a.o"},
		{"CMake's padded rpath stays whole", nil, "cc a.o -Wl,-rpath,/usr/lib:/b::: -Wl,-rpath,::",
			"-Wl,-rpath,:: -Wl,-rpath,/usr/lib:/b::: a.o"},
		{"unfinished options stay", nil, "cc a.o -Wl,-rpath -I", "a.o -I -Wl,-rpath"},
		{"values are not options", nil, "cc -Xlinker -E -o -Ifoo -Xclang -c -Wl,-rpath,/a",
			"-Wl,-rpath,/a -Xlinker -E -o -Ifoo -Xclang -c"},
		{"linker", dependencies, "ld -E -S -rpath /a -L /b a.o",
			"-L/store/z/lib -L/b -rpath /store/own/lib -rpath /store/z/lib -rpath /a -E -S a.o"},
		{"dynamic tags", tags, "cc -Wl,--enable-new-dtags,-O1 a.o", "-Wl,--disable-new-dtags -Wl,-O1 a.o"},
		{"dynamic tags of the linker", tags, "ld --enable-new-dtags a.o", "--disable-new-dtags a.o"},
		{"C flags", flags, "gcc a.c", "-march=x -I/flag a.c -DX -m64 -O1 -s -lm -ldl"},
		{"C++ flags", flags, "g++ -c a.cc", "-I/flag -c a.cc -DX -O2"},
		{"Fortran flags", flags, "gfortran -c a.f", "-I/flag -c a.f -O3 -DX"},
		{"preprocessor flags", flags, "cpp a.c", "-I/flag a.c -DX"},
		{"warnings stay warnings", werror, "cc -c -Werror -Werror=vla -Werror-implicit -Werror=format-security",
			"-c -Wno-error -Wno-error=vla -Wno-error=implicit -Werror=format-security"},
	} {
		t.Run(c.name, func(t *testing.T) {
			words := strings.Fields(c.in)
			getenv := func(name string) string { return c.env[strings.TrimPrefix(name, "SPACK_")] }
			got := rewrite(toolNamed(words[0]), words[1:], getenv)
			if !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("%s\n got %s\nwant %s", c.in, strings.Join(got, " "), c.want)
			}
		})
	}
}

func install(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, executable := range []string{"/moved/rcache", self, self} {
		if err := Install(dir, executable); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestProgramFindsItsDependencyWithoutBeingTold(t *testing.T) {
	gcc, links := testenv.Program(t, "gcc"), install(t)
	dependency := filepath.Join(t.TempDir(), "with space")
	if err := os.Mkdir(dependency, 0o777); err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		dependency + "/greet.h": "const char *greet(void);\n",
		"greet.c":               "const char *greet(void) { return GREETING; }\n",
		"main.c": `#include <stdio.h>
#include <greet.h>
int main(void) { int unused; puts(greet()); }
`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = []string{
			"PATH=" + links + "/:" + os.Getenv("PATH"), "SPACK_COMPILER_WRAPPER_PATH=" + links, "SPACK_CC=" + gcc,
			"SPACK_STORE_INCLUDE_DIRS=" + dependency, "SPACK_STORE_LINK_DIRS=" + dependency,
			"SPACK_STORE_RPATH_DIRS=/own/lib:" + dependency,
			"SPACK_DTAGS_TO_ADD=--disable-new-dtags", "SPACK_DTAGS_TO_STRIP=--enable-new-dtags",
			"SPACK_COMPILER_FLAGS_REPLACE=-Werror|-Wno-error",
		}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	cc := filepath.Join(links, Link("gcc", "c"))
	run(cc, "-fPIC", "-c", `-DGREETING="it's  $HOME"`, "greet.c")
	run(filepath.Join(links, "ld"), "-shared", "greet.o", "-o", dependency+"/libgreet.so")
	run(cc, "-Wall", "-Werror", "-Wl,--enable-new-dtags", "main.c", "-lgreet", "-o", "main")
	if got := run("./main"); got != "it's  $HOME\n" {
		t.Errorf("the program printed %q", got)
	}
	for _, name := range []string{"main", dependency + "/libgreet.so"} {
		f, err := elf.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		rpath, _ := f.DynString(elf.DT_RPATH)
		runpath, _ := f.DynString(elf.DT_RUNPATH)
		f.Close()
		if !slices.Equal(rpath, []string{"/own/lib:" + dependency}) || runpath != nil {
			t.Errorf("%s has RPATH %q and RUNPATH %q", name, rpath, runpath)
		}
	}
}

func TestMisuseIsExplained(t *testing.T) {
	links := install(t)
	for _, c := range []struct{ link, want string }{
		{Link("unknown", "fortran"), `SPACK_FC is not set: the recipe needs depends_on("fortran"`},
		{Link("llvm", "cxx"), "SPACK_CXX is not set"},
		{"ld", "is the wrapper itself"},
	} {
		cmd := exec.Command(filepath.Join(links, c.link), "a.o")
		cmd.Env = []string{"PATH=" + links}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: %v: %s", c.link, err, out)
		}
	}
}

func TestCcacheLeadsOnlyCAndCXX(t *testing.T) {
	echo, links := testenv.Program(t, "echo"), install(t)
	for link, want := range map[string]string{"c++": echo + " -c a\n", "fc": "-c a\n"} {
		cmd := exec.Command(filepath.Join(links, link), "-c", "a")
		cmd.Env = []string{"SPACK_CXX=" + echo, "SPACK_FC=" + echo, "SPACK_CCACHE_BINARY=" + echo}
		if out, err := cmd.CombinedOutput(); string(out) != want {
			t.Errorf("%s: got %q, %v", link, out, err)
		}
	}
}

func FuzzNoInputFileIsLostOrMoved(f *testing.F) {
	f.Add(uint8(0), "-I . -Wl,-rpath -Xlinker /a -isystem/b -L/c -o out -Werror")
	f.Add(uint8(linker-cCompiler), "-rpath=/a -L /b --rpath /c")
	f.Fuzz(func(t *testing.T, kind uint8, line string) {
		words := strings.Fields(strings.ReplaceAll(line, ".o", ""))
		args := slices.Concat([]string{"first.o"}, words, []string{"value", "last.o"})
		got := rewrite(cCompiler+tool(kind)%linker, args, func(string) string { return "" })
		got = slices.DeleteFunc(got, func(word string) bool { return !strings.HasSuffix(word, "st.o") })
		if !slices.Equal(got, []string{"first.o", "last.o"}) {
			t.Errorf("%q keeps %q", args, got)
		}
	})
}
