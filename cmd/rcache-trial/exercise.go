package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/relocate"
)

// An installation is a package in the install tree, with the prefixes of all that it needs to run.
type installation struct {
	prefix   string
	prefixes []string
	scratch  string
}

// exercise installs a package and uses it in the first way that it offers.
func (t *trial) exercise(ctx context.Context, c candidate) (outcome string, err error) {
	in, err := t.install(ctx, c)
	if err != nil {
		return "install failed", err
	}
	if in.scratch, err = os.MkdirTemp(t.work, "use-"); err != nil {
		return "use failed", err
	}
	defer os.RemoveAll(in.scratch)
	if err := in.checkLinks(ctx); err != nil {
		return "use failed", err
	}
	for _, use := range []struct {
		outcome string
		try     func(context.Context) (bool, error)
	}{
		{"module imports", in.importPython}, {"module imports", in.importR}, {"module imports", in.importPerl},
		{"program runs", in.runProgram}, {"library loads", in.loadLibrary},
	} {
		if offered, err := use.try(ctx); err != nil {
			return "use failed", err
		} else if offered {
			return use.outcome, nil
		}
	}
	return "has nothing to run", nil
}

func (t *trial) install(ctx context.Context, c candidate) (*installation, error) {
	out, err := t.command(ctx, "install", c.name+"/"+c.hash)
	if err != nil {
		return nil, err
	}
	in := &installation{}
	for line := range bytes.Lines(out) {
		var installed struct{ Hash, Prefix string }
		if err := json.Unmarshal(line, &installed); err != nil {
			return nil, err
		}
		if in.prefixes = append(in.prefixes, installed.Prefix); installed.Hash == c.hash {
			in.prefix = installed.Prefix
		}
	}
	if in.prefix == "" {
		return nil, errors.New("install did not name it")
	}
	return in, nil
}

// glob matches in one prefix; its error would be for a malformed pattern.
func glob(prefix string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(prefix, pattern))
		paths = append(paths, matches...)
	}
	return paths
}

func (in *installation) searchPath(patterns ...string) string {
	var folders []string
	for _, prefix := range in.prefixes {
		folders = append(folders, glob(prefix, patterns...)...)
	}
	return strings.Join(folders, ":")
}

// run starts a program with no network, as nobody has reviewed what it does.
func (in *installation) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--map-root-user", "--net"}, args...)...)
	cmd.Dir, cmd.WaitDelay = in.scratch, time.Second
	cmd.Env = []string{
		"HOME=" + in.scratch, "PATH=" + in.searchPath("bin") + ":" + os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1",
		"PYTHONPATH=" + in.searchPath("lib*/python*/site-packages"),
		"PERL5LIB=" + in.searchPath("lib/perl5"), "R_LIBS=" + in.searchPath("rlib/R/library"),
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%q: %w: %q", args, err, out[max(0, len(out)-300):])
	}
	return out, err
}

// checkLinks asks the loader for the libraries of every ELF file.
func (in *installation) checkLinks(ctx context.Context) error {
	return filepath.WalkDir(in.prefix, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil || relocate.ReadLinkage(bytes.NewReader(content)) == nil {
			return err
		}
		out, err := in.run(ctx, "ldd", path)
		if bytes.Contains(out, []byte("not found")) {
			return fmt.Errorf("%s: %q", path, out)
		}
		return err
	})
}

func (in *installation) importPython(ctx context.Context) (bool, error) {
	const site = "lib*/python*/site-packages/"
	patterns := []string{
		site + "*/__init__.py", site + "*.py", site + "*.so", site + "*/*/__init__.py", site + "*/*.so",
	}
	for _, path := range glob(in.prefix, patterns...) {
		_, file, _ := strings.Cut(strings.TrimSuffix(path, "/__init__.py"), "/site-packages/")
		file, _, _ = strings.Cut(file, ".")
		const program = "import importlib, sys; importlib.import_module(sys.argv[1])"
		_, err := in.run(ctx, "python3", "-S", "-c", program, strings.ReplaceAll(file, "/", "."))
		return true, err
	}
	return false, nil
}

func (in *installation) importR(ctx context.Context) (bool, error) {
	for _, path := range glob(in.prefix, "rlib/R/library/*") {
		_, err := in.run(ctx, "Rscript", "-e", "library(commandArgs(TRUE), character.only=TRUE)", filepath.Base(path))
		return true, err
	}
	return false, nil
}

// importPerl takes the module with the shortest name, which is the main one as a rule.
func (in *installation) importPerl(ctx context.Context) (bool, error) {
	modules := glob(in.prefix, "lib/perl5/*.pm", "lib/perl5/*/*.pm", "lib/perl5/*/*/*.pm",
		"lib/perl5/*/*/*/*.pm", "lib/perl5/*/*/*/*/*.pm")
	if len(modules) == 0 {
		return false, nil
	}
	shortest := slices.MinFunc(modules, func(a, b string) int { return len(a) - len(b) })
	_, module, _ := strings.Cut(shortest, "/lib/perl5/")
	if arch, rest, _ := strings.Cut(module, "/"); strings.Contains(arch, "-") {
		module = rest
	}
	_, err := in.run(ctx, "perl", "-e", "require $ARGV[0]", module)
	return true, err
}

// runProgram accepts any exit of the program's own, since not all know --help. The loader's is 127.
func (in *installation) runProgram(ctx context.Context) (bool, error) {
	for _, path := range glob(in.prefix, "bin/*", "sbin/*", "usr/bin/*") {
		if info, err := os.Stat(path); err != nil || info.IsDir() || info.Mode()&0o100 == 0 {
			continue
		}
		_, err := in.run(ctx, path, "--help")
		exit, ok := errors.AsType[*exec.ExitError](err)
		if ok && exit.Exited() && exit.ExitCode() != 126 && exit.ExitCode() != 127 {
			err = nil
		}
		return true, err
	}
	return false, nil
}

func (in *installation) loadLibrary(ctx context.Context) (bool, error) {
	for _, path := range glob(in.prefix, "lib*/*.so", "lib*/*.so.*", "lib/*-linux-*/*.so") {
		if content, err := os.ReadFile(path); err != nil || relocate.ReadLinkage(bytes.NewReader(content)) == nil {
			continue // a linker script
		}
		_, err := in.run(ctx, "python3", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", path)
		return true, err
	}
	return false, nil
}
