package relocate_test

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rcache/internal/testenv"
	"rcache/relocate"
)

// TestRealFilesGrow grows a copy of every dynamically linked file under the folders in
// RCACHE_TEST_ELF. It opens libraries with dlopen and runs programs with --version, so
// give it only files for which that is harmless.
func TestRealFilesGrow(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("RCACHE_TEST_ELF"))
	if len(folders) == 0 {
		t.Skip("RCACHE_TEST_ELF names no folders of ELF files")
	}
	c := &corpus{dir: longPrefix(t), sites: map[elf.Machine]*site{}, counts: map[string]int{}}
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				c.try(t, folder, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%5d %s", c.counts[kind], kind)
	}
}

type corpus struct {
	dir    string
	sites  map[elf.Machine]*site
	counts map[string]int
}

// A site has a long path to the C library of one machine, and a program that opens a library.
type site struct {
	machine
	system, link, opener string
}

const openerSource = `
#include <dlfcn.h>
#include <stdio.h>
int main(int n, char **v) { return dlopen(v[1], RTLD_NOW) ? 0 : puts(dlerror()) || 1; }`

func (c *corpus) site(t *testing.T, m elf.Machine) *site {
	t.Helper()
	if c.sites[m] == nil {
		s := &site{machine: machines[m]}
		gcc, dir := testenv.Program(t, s.triplet+"-gcc"), filepath.Join(c.dir, s.name)
		s.system = filepath.Dir(strings.TrimSpace(run(t, gcc, "-print-file-name=libc.so.6")))
		s.link, s.opener = dir+"/lib", dir+"/opener"
		write(t, s.opener+".c", openerSource)
		run(t, gcc, "-o", s.opener, s.opener+".c")
		if err := os.Symlink(s.system, s.link); err != nil {
			t.Fatal(err)
		}
		c.sites[m] = s
	}
	return c.sites[m]
}

func (c *corpus) try(t *testing.T, folder, path string) {
	t.Helper()
	file := testenv.Must(os.Open(path))
	defer file.Close()
	linkage := relocate.ReadLinkage(file)
	if linkage == nil || machines[linkage.Machine].name == "" {
		return
	}
	s := c.site(t, linkage.Machine)
	hasPath := linkage.Interpreter != "" || linkage.RPath != nil || linkage.RunPath != nil
	if linkage.Soname == "libc.so.6" || !hasPath && !slices.Contains(linkage.Needed, "libc.so.6") {
		return // it has no path to make longer
	}
	t.Run(strings.TrimPrefix(path, filepath.Dir(folder)+"/"), func(t *testing.T) {
		// Beside the original, the copy finds the same libraries and data.
		grown := path + ".grown"
		copied := testenv.Must(os.OpenFile(grown, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755))
		defer os.Remove(grown)
		testenv.Must(io.Copy(copied, file))
		if err := copied.Close(); err != nil {
			t.Fatal(err)
		}
		rewriteELF(t, grown, s.lengthen)
		checkGrown(t, path, grown)

		isProgram := linkage.Interpreter != "" && linkage.Soname == ""
		want, wantErr := s.load(t, path, isProgram)
		got, err := s.load(t, grown, isProgram)
		if strings.ReplaceAll(got, ".grown", "") != want || (err == nil) != (wantErr == nil) {
			t.Errorf("got %v\n%s\nwant %v\n%s", err, got, wantErr, want)
		}
		parsed, after := openELF(t, grown)
		kind := map[bool]string{true: "programs", false: "libraries"}[isProgram]
		if parsed.Type == elf.ET_EXEC {
			kind = "non-PIE programs"
		}
		if parsed.Section(".go.buildinfo") != nil {
			kind += " in Go"
		}
		if parsed.Section(".hip_fatbin") != nil {
			kind += " with device code"
		}
		outcome := "work as before"
		if wantErr != nil {
			outcome = "fail as before"
			t.Log(want)
		}
		c.counts[fmt.Sprintf("%s %s %s", s.name, kind, outcome)]++
		c.counts["in all "+outcome]++
		if programHeadersOffset(parsed, after) != programHeadersOffset(parsed, file) {
			c.counts["in all had their program headers moved"]++
		}
	})
}

// lengthen makes paths that work only if the loader reads the new strings.
func (s *site) lengthen(kind relocate.SpanKind, text string) string {
	switch {
	case kind == relocate.Interpreter || text == "libc.so.6":
		return filepath.Join(s.link, filepath.Base(text))
	case kind == relocate.Needed:
		return text
	}
	return s.link + "/none:" + text
}

// chance matches addresses, and the process numbers that sanitizers print.
var chance = regexp.MustCompile(`0x[0-9a-f]+|==\d+==`)

func (s *site) load(t *testing.T, path string, isProgram bool) (string, error) {
	t.Helper()
	command := []string{s.opener, path}
	if isProgram {
		command = []string{path, "--version"}
	}
	if s.machine != host(t) {
		command = append([]string{testenv.Program(t, s.emulator), "-L", filepath.Dir(s.system)}, command...)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "LD_LIBRARY_PATH=" + filepath.Dir(path)}
	out, err := cmd.CombinedOutput()
	return chance.ReplaceAllString(string(out), ""), err
}
