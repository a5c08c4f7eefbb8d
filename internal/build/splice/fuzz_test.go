package splice

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rcache/internal/testenv"
)

// fuzzDamaged makes a file in lib with the tools of the other tests, and checks copies with a few bytes changed.
func fuzzDamaged(f *testing.F, commands, name string, check func(t *testing.T, path string)) {
	testenv.Program(f, "gcc")
	shell := exec.Command("sh", "-c", "WHICH=old\n"+tools+commands)
	shell.Dir = f.TempDir()
	if out, err := shell.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
	path := filepath.Join(shell.Dir, "lib", name)
	whole := testenv.Must(os.ReadFile(path))
	// Symbols are near the start, and the headers of sections at the end, from which a negative place counts.
	for at := int16(-1800); at < 1500; at += 100 {
		f.Add(at, []byte{0xff, 0x7f}, -at, []byte{1})
	}
	f.Fuzz(func(t *testing.T, at int16, data []byte, alsoAt int16, alsoData []byte) {
		content := bytes.Clone(whole)
		place := func(at int16) int { return (int(at)%len(whole) + len(whole)) % len(whole) }
		copy(content[place(at):], data)
		copy(content[place(alsoAt):], alsoData)
		testenv.Must(0, os.WriteFile(path, content, 0o600))
		check(t, path)
	})
}

func FuzzALibraryServesTheUsesOfItsOwnSymbols(f *testing.F) {
	const library = `versioned 'V1 { global: *; };' "$which $main int data;"`
	fuzzDamaged(f, library, "liblow.so.1", func(t *testing.T, path string) {
		o := readObject(path)
		if o == nil {
			return
		}
		if o.isOpaque && len(o.defined) > 0 {
			t.Error("it has symbols that cannot be read")
		}
		for _, symbols := range o.defined {
			for _, s := range symbols {
				if _, isFound := o.definition(s); !isFound {
					t.Errorf("it defines %s, but a use does not find that", s)
				}
			}
		}
	})
}

func FuzzTheMarksOfAStaticLibraryAreFoundInIt(f *testing.F) {
	fuzzDamaged(f, `static "$which $long"`, "liblow.a", func(t *testing.T, path string) {
		var c contents
		c.addArchive(filepath.Split(path))
		if c.archives == nil || len(c.archives.stretches) == 0 {
			return
		}
		if c.archives.stretchIn(testenv.Must(os.ReadFile(path))) == nil {
			t.Error("the library does not hold its own code")
		}
	})
}
