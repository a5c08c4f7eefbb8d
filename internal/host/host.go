// Package host describes this machine as Spack would: its architecture, its C
// library, and the compilers and build tools on its PATH.
package host

import (
	"context"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"rcache/internal/host/linkcheck"
	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
	"rcache/spec/target"
)

// Arch returns the platform, the OS and the default target. That is the CPU's
// generic level rather than its model, since other machines share the cache.
func Arch() spec.Arch {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil {
		release, _ = os.ReadFile("/usr/lib/os-release") // without either, the OS is unknown
	}
	return spec.Arch{Platform: runtime.GOOS, OS: osName(string(release)), Target: target.Host().Generic().Name}
}

// osName joins the distribution and its major release; Ubuntu's releases have two parts.
func osName(release string) string {
	id := "unknown"
	version := ""
	for line := range strings.Lines(release) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		value = strings.Trim(value, `"'`)
		switch key {
		case "ID":
			id = strings.ToLower(value)
		case "VERSION_ID":
			version = value
		}
	}
	switch id {
	case "ol":
		id = "oracle"
	case "opensuse-leap":
		id = "opensuse"
	}
	if id != "ubuntu" {
		version, _, _ = strings.Cut(version, ".")
	}
	return strings.NewReplacer("-", "_", " ", "_").Replace(id + version)
}

// Libc returns the system's C library, glibc or musl, or nil if it is neither.
func Libc(ctx context.Context) *resolve.External {
	if loaderPath() == "" {
		return nil
	}
	return LibcOf(ctx, loaderPath())
}

// LibcOf returns the C library that a dynamic loader belongs to, or nil. The path must have no links.
func LibcOf(ctx context.Context, loader string) *resolve.External {
	name, marker := "glibc", "version "
	if strings.Contains(loader, "musl") {
		name, marker = "musl", "Version "
	}
	banner := output(ctx, loader, "--version")
	if !strings.Contains(banner, marker) { // before glibc 2.33 only the library itself tells
		banner = output(ctx, filepath.Join(filepath.Dir(loader), "libc.so.6"))
	}
	_, banner, _ = strings.Cut(banner, marker)
	version, ok := findVersion(banner)
	if !ok {
		return nil
	}
	prefix := loader[:max(strings.LastIndex(filepath.Dir(loader), "/lib"), 1)]
	return new(external(name, version, prefix, loader))
}

// LibcSymbols returns the symbol versions, such as GLIBC_2.34, that the libraries of glibc define, by soname.
func LibcSymbols() map[string][]string {
	symbols := map[string][]string{}
	const sonames = `libc.so.6 libm.so.6 libmvec.so.1 libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1
		libresolv.so.2 ld-linux-x86-64.so.2 ld-linux-aarch64.so.1 ld64.so.2`
	for soname := range strings.FieldsSeq(sonames) {
		if versions := LibcVersions(soname); versions != nil {
			symbols[soname] = versions
		}
	}
	return symbols
}

var (
	loaderPath   = sync.OnceValue(systemLoader)
	libcVersions parallel.Memo[string, []string] // by soname
)

// LibcVersions returns the symbol versions that one library of glibc defines, or nil for any other library.
func LibcVersions(soname string) []string {
	if !linkcheck.IsLibc(soname) || loaderPath() == "" {
		return nil
	}
	return libcVersions.Get(soname, func(soname string) []string {
		return linkcheck.DefinedVersions(filepath.Join(filepath.Dir(loaderPath()), filepath.Base(soname)))
	})
}

// systemLoader returns the file of the dynamic loader that the shell uses, or "".
func systemLoader() string {
	file, err := elf.Open("/bin/sh")
	if err != nil {
		return ""
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(segment.Open()) // a short read names no file
			path, _ := filepath.EvalSymlinks(strings.TrimRight(string(name), "\x00"))
			return path
		}
	}
	return ""
}

func external(name string, version spec.Version, prefix, foundAt string) resolve.External {
	return resolve.External{
		Spec:     &spec.Spec{Name: name, Versions: spec.Exactly(version)},
		Location: spec.External{Prefix: prefix, Attributes: map[string]any{}},
		Pos:      recipe.Pos{File: foundAt},
	}
}

const probeTimeout = 10 * time.Second

// output returns what a program prints. Some exit non-zero after printing their version, so that is no error.
func output(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.WaitDelay = time.Second
	text, _ := cmd.CombinedOutput()
	return string(text)
}

// A version is dotted numbers or a date, at the start of a word or after a "v" or "-".
var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bv?(\d+(?:\.\d+)+|\d{4}-\d\d-\d\d)`)
})

func findVersion(text string) (spec.Version, bool) {
	match := versionPattern().FindStringSubmatch(text)
	if match == nil {
		return spec.Version{}, false
	}
	version, err := spec.ParseVersion(match[1])
	return version, err == nil
}
