package relocate_test

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

// A machine runs the programs of one architecture.
type machine struct {
	name, triplet, emulator string
}

var machines = map[elf.Machine]machine{
	elf.EM_X86_64:  {"amd64", "x86_64-linux-gnu", "qemu-x86_64"},
	elf.EM_AARCH64: {"arm64", "aarch64-linux-gnu", "qemu-aarch64"},
	elf.EM_PPC64:   {"ppc64le", "powerpc64le-linux-gnu", "qemu-ppc64le"},
}

func openELF(t *testing.T, path string) (*elf.File, *os.File) {
	t.Helper()
	file := testenv.Must(os.Open(path))
	t.Cleanup(func() { _ = file.Close() })
	parsed, err := elf.NewFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return parsed, file
}

func digest(r io.Reader) string {
	sum := sha256.New()
	testenv.Must(io.Copy(sum, r))
	return string(sum.Sum(nil))
}

// checkGrown compares a grown file with the one that it was made from.
func checkGrown(t *testing.T, oldPath, newPath string) {
	t.Helper()
	old, _ := openELF(t, oldPath)
	grown, file := openELF(t, newPath)
	oldLoads, newLoads := loads(old), loads(grown)
	if len(newLoads) != len(oldLoads)+1 || !slices.Equal(newLoads[:len(oldLoads)], oldLoads) {
		t.Fatalf("segments %+v became %+v", oldLoads, newLoads)
	}
	for i, was := range old.Sections {
		if was.Type != elf.SHT_PROGBITS || was.Name == ".interp" {
			continue
		}
		if is := grown.Sections[i]; is.SectionHeader != was.SectionHeader || digest(is.Open()) != digest(was.Open()) {
			t.Errorf("section %s changed", was.Name)
		}
	}
	// This is how Linux before 5.18 computes AT_PHDR.
	isProgram := slices.ContainsFunc(grown.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if p := grown.Progs[0]; p.Type == elf.PT_PHDR && isProgram {
		if told := newLoads[0].Vaddr - newLoads[0].Off + programHeadersOffset(grown, file); told != p.Vaddr {
			t.Errorf("an old kernel would look for the program headers at %#x, not %#x", told, p.Vaddr)
		}
	}
	known := complaints(t, oldPath)
	for _, line := range complaints(t, newPath) {
		if !slices.Contains(known, line) {
			t.Errorf("new complaint: %s", line)
		}
	}
}

func loads(file *elf.File) (headers []elf.ProgHeader) {
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			headers = append(headers, p.ProgHeader)
		}
	}
	return headers
}

func programHeadersOffset(parsed *elf.File, file io.ReaderAt) uint64 {
	var wide elf.Header64
	var narrow elf.Header32
	_ = binary.Read(io.NewSectionReader(file, 0, 64), parsed.ByteOrder, &wide)
	_ = binary.Read(io.NewSectionReader(file, 0, 64), parsed.ByteOrder, &narrow)
	if parsed.Class == elf.ELFCLASS32 {
		return uint64(narrow.Phoff)
	}
	return wide.Phoff
}

// headerNumber changes for the headers that follow the new one.
var headerNumber = regexp.MustCompile(`(phdr\[|header entry |segment )\d+`)

// complaints returns what readelf and eu-elflint find wrong with a file.
func complaints(t *testing.T, path string) []string {
	t.Helper()
	var found bytes.Buffer
	options := []string{"--wide", "--headers", "--dynamic", "--notes", "--version-info", "--syms", "--histogram"}
	readelf := exec.CommandContext(t.Context(), testenv.Program(t, "readelf"), append(options, path)...)
	lint := exec.CommandContext(t.Context(), testenv.Program(t, "eu-elflint"), "--gnu-ld", "--quiet", path)
	readelf.Stderr, lint.Stdout, lint.Stderr = &found, &found, &found
	_, _ = readelf.Run(), lint.Run() // they exit with 1 if they complain
	text := strings.ReplaceAll(found.String(), path, "FILE")
	return slices.Collect(strings.Lines(headerNumber.ReplaceAllString(text, "$1")))
}
