package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"rcache/fetch/unpack"
	"rcache/internal/disk"
	"rcache/verify"
)

// checkCheckout tests a packed checkout from a mirror. No recipe has a digest for
// one, but a commit is the digest of its files: git checks the objects in the
// archive's .git folder, they are checked out anew, and the two trees must agree.
// An archive without those objects passes only if lenient.
func (f *Fetcher) checkCheckout(ctx context.Context, file *os.File, src Source, lenient bool) error {
	if _, err := checkWhole(file); err != nil || src.Kind != Git || src.Commit == "" {
		return err
	}
	scratch, err := os.MkdirTemp("", "rcache-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	got, want := filepath.Join(scratch, "got"), filepath.Join(scratch, "want")
	if _, err := unpack.Tree(ctx, file.Name(), got); err != nil {
		return err
	}
	unproven := func(cause error) error {
		if lenient {
			return nil
		}
		return fmt.Errorf("%w, so it has %w", cause, ErrNoDigest)
	}
	if !disk.Exists(filepath.Join(got, ".git")) {
		return unproven(errors.New("it lacks a .git folder"))
	}
	if src.FullHistory && disk.Exists(filepath.Join(got, ".git/shallow")) {
		return fmt.Errorf("%w: it lacks the history that the recipe asks for", ErrWrongContent)
	}
	if err := disarm(got); err != nil {
		return err
	}
	src.URLs, src.Tag, src.FullHistory = []string{got}, "", false
	again := checkout{git: plainGit, scratch: scratch, submodule: packedSubmodule, largeFiles: packedLargeFiles}
	err = again.make(ctx, src, want)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return unproven(err)
	case err != nil && len(src.SparsePaths) > 0: // Spack's sparse clones lack objects.
		return unproven(err)
	case err != nil:
		return fmt.Errorf("%w: it does not hold all of commit %s: %w", ErrWrongContent, src.Commit, err)
	}
	return compareTrees(got, want, src)
}

// disarm removes the settings of the repositories under dir, which git would obey.
func disarm(dir string) error {
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(name[len(dir):], "/.git/") &&
			slices.Contains([]string{"config", "config.worktree", "alternates", "commondir"}, entry.Name()) {
			return os.Remove(name)
		}
		return err
	})
}

// packedSubmodule finds a submodule inside an unpacked checkout. All that are
// there get checked, as one archive may serve recipes that ask for different ones.
func packedSubmodule(ctx context.Context, parent Source, dir, folder string) (string, error) {
	url := filepath.Join(parent.URL(), folder)
	switch {
	case disk.Exists(filepath.Join(url, ".git")):
		return url, nil
	case parent.wantsSubmodule(folder) && declaredSubmodule(ctx, dir, folder) != "":
		return "", errors.New("it is missing")
	}
	return "", nil
}

func compareTrees(gotDir, wantDir string, src Source) error {
	got, err := describeTree(gotDir)
	if err != nil {
		return err
	}
	want, err := describeTree(wantDir)
	if err != nil {
		return err
	}
	if len(src.DeleteSubmodules) > 0 { // Spack takes them out of this file too.
		got[".gitmodules"] = want[".gitmodules"]
	}
	for _, name := range slices.AppendSeq(slices.Sorted(maps.Keys(want)), maps.Keys(got)) {
		if got[name] != want[name] {
			return fmt.Errorf("%w: %s is not as commit %s has it", ErrWrongContent, name, src.Commit)
		}
	}
	return nil
}

// describeTree returns a text for each file and link outside .git, which changes if it does.
func describeTree(dir string) (map[string]string, error) {
	tree := map[string]string{}
	return tree, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && entry.Name() == ".git":
			err = fs.SkipDir
		case !entry.IsDir() && entry.Name() != ".git":
			tree[file[len(dir)+1:]], err = describeFile(file)
		}
		return err
	})
}

func describeFile(name string) (string, error) {
	if target, err := os.Readlink(name); err == nil {
		return "link " + target, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	hasher := verify.NewHasher()
	_, err = io.Copy(hasher, file)
	return fmt.Sprint(info.Mode()&0o100, hasher.Digest()), err
}
