package relocate_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
	"rcache/relocate"
)

const shortPrefix = "/opt/v"

func longPrefix(t *testing.T) string { return filepath.Join(t.TempDir(), strings.Repeat("long-", 40)) }

// planMove returns the edits that take a file from shortPrefix to another.
func planMove(t *testing.T, content []byte, to string) (relocate.Edits, error) {
	t.Helper()
	file, err := scan(content, 1<<20, relocate.Prefix{Path: shortPrefix})
	if err != nil || file == nil {
		t.Fatalf("scan: %v, %v", file, err)
	}
	return relocate.Move{From: []string{shortPrefix}, To: []string{to}, Grow: true}.Edits(file)
}

// install writes the file at oldPath to a path below the prefix to, and checks that growth can be undone.
func install(t *testing.T, oldPath, to, name string) (string, relocate.Edits) {
	t.Helper()
	content := testenv.Must(os.ReadFile(oldPath))
	edits := testenv.Must(planMove(t, content, to))
	content, _ = edits.Apply(content, 0)
	path := filepath.Join(to, name)
	write(t, path, string(content))
	file := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	if err := errors.Join(edits.Grow(file, int64(len(content))), file.Close()); err != nil {
		t.Fatal(err)
	}
	grown := testenv.Must(os.ReadFile(path))
	if bytes.Contains(grown, []byte(shortPrefix)) {
		t.Error("the old prefix is left")
	}
	before, err := edits.Shrink(bytes.NewReader(grown), int64(len(grown)))
	if err != nil || !bytes.Equal(testenv.Must(io.ReadAll(before)), content) {
		t.Errorf("shrinking does not give what was grown: %v", err)
	}
	return path, edits
}

// The library has device code as HIP's compiler lays it out, and checks it when it is called.
const librarySource = `
__attribute__((section(".hip_fatbin"), aligned(4096), used)) const char fatbin[300000] = {'_', [299999] = 7};
int lib(void) { const char *volatile p = fatbin; return (unsigned long)p % 4096 ? 0 : p[299999]; }`

// The program reads its own headers through AT_PHDR, and has much zeroed data.
const programSource = `
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
int lib(void);
char zeroed[64 << 20];
int main(void) {
	const ElfW(Phdr) *headers = (void *)getauxval(AT_PHDR);
	printf("%d %d %d\n", lib(), headers[0].p_type == PT_PHDR, zeroed[0] + zeroed[sizeof zeroed - 1]);
}`

// A toolchain builds a program and its library for shortPrefix.
type toolchain struct {
	machine
	flags []string
	after func(t *testing.T, path string) // changes each file as a vendor might
}

func (c toolchain) build(t *testing.T) (library, program, loader string) {
	t.Helper()
	dir, gcc := t.TempDir(), testenv.Program(t, c.triplet+"-gcc")
	write(t, dir+"/library.c", librarySource)
	write(t, dir+"/program.c", programSource)
	write(t, dir+"/versions", "V1 { global: lib; };")
	library, program = dir+"/libv.so", dir+"/program"
	flags := append([]string{"-O1", "-Wl,-rpath,$ORIGIN:" + shortPrefix + "/lib"}, c.flags...)
	libraryFlags := []string{"-shared", "-fPIC", "-Wl,-soname,libv.so,--version-script=" + dir + "/versions"}
	run(t, gcc, slices.Concat(flags, libraryFlags, []string{"-o", library, dir + "/library.c"})...)
	interpreter := "-Wl,--dynamic-linker=" + shortPrefix + "/lib/ld.so"
	run(t, gcc, slices.Concat(flags, []string{interpreter, "-o", program, dir + "/program.c", library})...)
	if c.after != nil {
		c.after(t, library)
		c.after(t, program)
	}
	libc := strings.TrimSpace(run(t, gcc, "-print-file-name=libc.so.6"))
	_, file := openELF(t, libc)
	return library, program, filepath.Join(filepath.Dir(libc), filepath.Base(relocate.ReadLinkage(file).Interpreter))
}

func host(t *testing.T) machine {
	t.Helper()
	for _, m := range machines {
		if m.name == runtime.GOARCH {
			return m
		}
	}
	t.Skip("no compiler is known for " + runtime.GOARCH)
	return machine{}
}

func runsTool(name string, args ...string) func(*testing.T, string) {
	return func(t *testing.T, path string) {
		t.Helper()
		run(t, testenv.Program(t, name), append(slices.Clone(args), path)...)
	}
}

// dropSectionHeaders does what sstrip does to the ELF header.
func dropSectionHeaders(t *testing.T, path string) {
	t.Helper()
	content := testenv.Must(os.ReadFile(path))
	clear(content[40:48])
	clear(content[60:64])
	write(t, path, string(content))
}

// moveProgramHeaders leaves them at the end of the file.
func moveProgramHeaders(t *testing.T, path string) {
	t.Helper()
	content := testenv.Must(os.ReadFile(path))
	dropSectionHeaders(t, path)
	rewriteELF(t, path, func(kind relocate.SpanKind, text string) string {
		if kind == relocate.RunPath {
			return "/unused/entry:" + text
		}
		return text
	})
	if parsed, file := openELF(t, path); programHeadersOffset(parsed, file) < uint64(len(content)) {
		t.Fatal("the program headers have not moved")
	}
}

func rewriteELF(t *testing.T, path string, rewrite func(relocate.SpanKind, string) string) {
	t.Helper()
	file := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	if err := errors.Join(relocate.RewriteELF(file, rewrite), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestGrownFilesRunAndKeepTheirDeviceCode(t *testing.T) {
	here := host(t)
	arm64 := machines[elf.EM_AARCH64]
	ppc64le := machines[elf.EM_PPC64]
	hugePages := []string{"-Wl,-z,max-page-size=0x200000,-z,noseparate-code"}
	for name, c := range map[string]toolchain{
		"PIE with RUNPATH":         {machine: here},
		"non-PIE with RPATH":       {machine: here, flags: []string{"-no-pie", "-Wl,--disable-new-dtags"}},
		"2 MiB alignment":          {machine: here, flags: hugePages},
		"no notes":                 {machine: here, flags: []string{"-s", "-Wl,--build-id=none,--hash-style=sysv"}},
		"gold":                     {machine: here, flags: []string{"-fuse-ld=gold"}},
		"after patchelf":           {machine: here, after: runsTool("patchelf", "--add-needed", "libm.so.6")},
		"no section headers":       {machine: here, after: dropSectionHeaders},
		"headers near the end":     {machine: here, after: moveProgramHeaders},
		"arm64":                    {machine: arm64},
		"arm64 with no sections":   {machine: arm64, flags: []string{"-no-pie"}, after: dropSectionHeaders},
		"ppc64le":                  {machine: ppc64le},
		"ppc64le with no sections": {machine: ppc64le, flags: []string{"-no-pie"}, after: dropSectionHeaders},
	} {
		t.Run(name, func(t *testing.T) {
			library, program, loader := c.build(t)
			to := longPrefix(t)
			newLibrary, _ := install(t, library, to, "lib/libv.so")
			newProgram, _ := install(t, program, to, "bin/program")
			checkGrown(t, library, newLibrary)
			checkGrown(t, program, newProgram)
			if err := os.Symlink(loader, to+"/lib/ld.so"); err != nil {
				t.Fatal(err)
			}
			// qemu tells a program where its headers are as old kernels do.
			qemu := testenv.Program(t, c.emulator)
			commands := [][]string{{qemu, "-E", "LD_LIBRARY_PATH=" + filepath.Dir(loader), newProgram}}
			if c.machine == here {
				commands = append(commands, []string{newProgram})
			}
			for _, command := range commands {
				if got := run(t, command[0], command[1:]...); got != "7 1 0\n" {
					t.Errorf("%s printed %q", command[0], got)
				}
			}
		})
	}
}

func TestGrowthIsSmallAndSurvivesStrip(t *testing.T) {
	library, program, loader := toolchain{machine: host(t), flags: []string{"-g"}}.build(t)
	to := longPrefix(t)
	for name, old := range map[string]string{"lib/libv.so": library, "bin/program": program} {
		path, _ := install(t, old, to, name)
		if added := testenv.Must(os.Stat(path)).Size() - testenv.Must(os.Stat(old)).Size(); added > 1<<20 {
			t.Errorf("%s grew by %d bytes", name, added)
		}
		if said := run(t, testenv.Program(t, "strip"), path); said != "" {
			t.Error(said)
		}
	}
	if err := os.Symlink(loader, to+"/lib/ld.so"); err != nil {
		t.Fatal(err)
	}
	if got := run(t, to+"/bin/program"); got != "7 1 0\n" {
		t.Errorf("got %q", got)
	}
}

// The loader matches a library that is needed by path with its symbol versions by that path.
func TestLibraryNamedByItsPathGrows(t *testing.T) {
	c := toolchain{machine: host(t), after: func(t *testing.T, path string) {
		t.Helper()
		if filepath.Base(path) == "program" {
			runsTool("patchelf", "--replace-needed", "libv.so", shortPrefix+"/other/libv.so")(t, path)
		}
	}}
	library, program, loader := c.build(t)
	to := longPrefix(t)
	newLibrary, _ := install(t, library, to, "other/libv.so")
	rewriteELF(t, newLibrary, func(_ relocate.SpanKind, text string) string {
		return strings.Replace(text, "libv.so", newLibrary, 1)
	})
	if found := complaints(t, newLibrary); len(found) > 0 {
		t.Error(found)
	}
	newProgram, _ := install(t, program, to, "lib/program")
	checkGrown(t, program, newProgram)
	if err := os.Symlink(loader, to+"/lib/ld.so"); err != nil {
		t.Fatal(err)
	}
	if got := run(t, newProgram); got != "7 1 0\n" {
		t.Errorf("got %q", got)
	}
}

func TestGoProgramGrows(t *testing.T) {
	dir, to := t.TempDir(), longPrefix(t)
	write(t, dir+"/main.go", "package main\nfunc main() { println(7) }\n")
	paths := "-ldflags=-w -r " + shortPrefix + "/lib -I " + shortPrefix + "/ld.so"
	run(t, testenv.Program(t, "go"), "build", "-trimpath", "-buildmode=pie", paths, "-o", dir+"/old", dir+"/main.go")
	program, _ := install(t, dir+"/old", to, "program")
	checkGrown(t, dir+"/old", program)
	loader := relocate.ReadLinkage(strings.NewReader(compile(t, "int main(void) { return 0; }"))).Interpreter
	if err := os.Symlink(loader, to+"/ld.so"); err != nil {
		t.Fatal(err)
	}
	if got := run(t, program); got != "7\n" {
		t.Errorf("got %q", got)
	}
}

func Test32BitLibraryGrows(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("it needs gcc -m32")
	}
	old := filepath.Join(t.TempDir(), "old.so")
	write(t, old, compile(t, librarySource, "-m32", "-nostdlib", "-shared", "-fPIC", "-Wl,-rpath,"+shortPrefix+"/lib"))
	to := longPrefix(t)
	path, _ := install(t, old, to, "new.so")
	checkGrown(t, old, path)
	parsed, _ := openELF(t, path)
	if got, err := parsed.DynString(elf.DT_RUNPATH); err != nil || !slices.Equal(got, []string{to + "/lib"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPathThatFitsChangesNothingElse(t *testing.T) {
	library, _, _ := toolchain{machine: host(t)}.build(t)
	old := testenv.Must(os.ReadFile(library))
	rewriteELF(t, library, func(_ relocate.SpanKind, text string) string {
		return strings.ReplaceAll(text, shortPrefix, "/opt/w")
	})
	if !bytes.Equal(testenv.Must(os.ReadFile(library)), bytes.ReplaceAll(old, []byte(shortPrefix), []byte("/opt/w"))) {
		t.Error("more than the RUNPATH changed")
	}
}

func TestFileWithAppendedDataIsRefusedByItsPlan(t *testing.T) {
	library, _, _ := toolchain{machine: host(t)}.build(t)
	content := append(testenv.Must(os.ReadFile(library)), "PK\x05\x06"...)
	_, err := planMove(t, content, shortPrefix+"abc")
	misfit, ok := errors.AsType[*relocate.FitError](err)
	if !ok || misfit.Excess != 3 || !strings.Contains(misfit.Place, "appended") {
		t.Errorf("got %v; want an excess of 3", err)
	}
}

func TestEveryChangeToAGrownFileIsNoticed(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.so")
	layout := "-Wl,-z,noseparate-code,-z,max-page-size=4096,-rpath," + shortPrefix + "/lib"
	write(t, old, compile(t, "int lib(void) { return 7; }", "-shared", "-nostdlib", layout))
	path, edits := install(t, old, longPrefix(t), "new.so")
	grown := testenv.Must(os.ReadFile(path))
	want, _ := edits.Apply(testenv.Must(os.ReadFile(old)), 0)
	for i := range grown {
		grown[i] ^= 0x81
		before, err := edits.Shrink(bytes.NewReader(grown), int64(len(grown)))
		if err == nil && bytes.Equal(testenv.Must(io.ReadAll(before)), want) {
			t.Errorf("a change to byte %d passed", i)
		}
		grown[i] ^= 0x81
	}
}

// A sink counts what would be written.
type sink struct {
	io.ReaderAt
	written int
}

func (s *sink) WriteAt(data []byte, _ int64) (int, error) {
	s.written += len(data)
	return len(data), nil
}

// FuzzGrow changes a few bytes of a program's headers, or of a grown program's end.
func FuzzGrow(f *testing.F) {
	path := filepath.Join(f.TempDir(), "program")
	gcc := exec.Command(testenv.Program(f, "gcc"), "-xc", "-", "-o", path, "-Wl,-rpath,"+shortPrefix+"/lib")
	gcc.Stdin = strings.NewReader("int main(void) { return 0; }")
	if out, err := gcc.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
	old := testenv.Must(os.ReadFile(path))
	plan := testenv.Must(scan(old, relocate.MinPart, relocate.Prefix{Path: shortPrefix}))
	longer := relocate.Move{From: []string{shortPrefix}, To: []string{"/a/longer/one"}, Grow: true}
	edits := testenv.Must(longer.Edits(plan))
	file := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	if err := errors.Join(edits.Grow(file, int64(len(old))), file.Close()); err != nil {
		f.Fatal(err)
	}
	grown := testenv.Must(os.ReadFile(path))
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		fromEnd := int16(random.IntN(6000) - 4500)
		f.Add(fromEnd, []byte{0xff, 0xff, 0x7f}, int16(random.IntN(900)), []byte{byte(random.Int())})
	}
	f.Fuzz(func(t *testing.T, at int16, data []byte, alsoAt int16, alsoData []byte) {
		damage := func(content []byte) *bytes.Reader {
			content = bytes.Clone(content)
			copy(content[(4*len(content)+int(at))%len(content):], data)
			copy(content[(4*len(content)+int(alsoAt))%len(content):], alsoData)
			return bytes.NewReader(content)
		}
		out := &sink{ReaderAt: damage(old)}
		if err := edits.Grow(out, int64(len(old))); out.written > 4*len(old) {
			t.Errorf("wrote %d bytes: %v", out.written, err)
		}
		before, err := edits.Shrink(damage(grown), int64(len(grown)))
		if err == nil && before.Size() > int64(len(grown)) {
			t.Errorf("it shrank to %d bytes", before.Size())
		}
	})
}

func ExampleRewriteELF() {
	file, err := os.CreateTemp("", "program")
	if err != nil {
		log.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	shell, _ := os.ReadFile("/bin/sh")
	_, _ = file.Write(shell)

	err = relocate.RewriteELF(file, func(kind relocate.SpanKind, text string) string {
		if kind == relocate.Interpreter {
			return "/sw/vendors/a/longer/path/than/the/old/one/ld.so"
		}
		return text
	})
	fmt.Println(relocate.ReadLinkage(file).Interpreter, err)
	// Output: /sw/vendors/a/longer/path/than/the/old/one/ld.so <nil>
}
