package fetch

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"rcache/verify"
)

// This file gives a checkout the content of the files that Git LFS keeps outside the repository.

const (
	lfsPointerStart = "version https://git-lfs.github.com/spec/v1\n"
	// longestLFSPointer is the limit of Git LFS's specification.
	longestLFSPointer = 1024
)

// skipsLargeFiles heeds the variable by which Git LFS's users ask for pointers.
func skipsLargeFiles() bool {
	skips, _ := strconv.ParseBool(os.Getenv("GIT_LFS_SKIP_SMUDGE"))
	return skips
}

// A largeFile is a path in a checkout, and the digest that the commit states for its content.
type largeFile struct {
	path   string
	digest verify.Digest
}

// A largeFileSupply returns the place of each file's content. store is the bare repository that has the commit.
type largeFileSupply func(ctx context.Context, src Source, store string, files []largeFile) ([]string, error)

// fillLargeFiles replaces the pointers in a new checkout.
func (c checkout) fillLargeFiles(ctx context.Context, src Source, store, dir string) error {
	files, err := largeFilesIn(ctx, dir)
	if err != nil || len(files) == 0 {
		return err
	}
	places, err := c.largeFiles(ctx, src, store, files)
	if err != nil || len(places) == 0 {
		return err
	}
	var names strings.Builder
	for i, file := range files {
		if err := copyChecked(places[i], filepath.Join(dir, file.path), file.digest); err != nil {
			const advice = "GIT_LFS_SKIP_SMUDGE=1 does without such files"
			return fmt.Errorf("%s lacks its content from Git LFS; %s: %w", file.path, advice, err)
		}
		names.WriteString(file.path + "\x00")
	}
	// A build has no filter that turns them back into pointers, so git would call them modified.
	_, err = plainGit(dir).run(ctx, names.String(), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// largeFilesIn lists the pointers in a checkout that its attributes hand to Git LFS.
func largeFilesIn(ctx context.Context, dir string) ([]largeFile, error) {
	listing, err := plainGit(dir).run(ctx, "", "ls-files", "-z", "--", ":(attr:filter=lfs)")
	if err != nil || listing == "" {
		return nil, err
	}
	var files []largeFile
	for name := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil || !info.Mode().IsRegular() || info.Size() > longestLFSPointer {
			continue // it is outside a sparse checkout, or was committed whole
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if digest, isPointer := parseLFSPointer(string(text)); isPointer {
			files = append(files, largeFile{name, digest})
		}
	}
	return files, nil
}

// parseLFSPointer returns the digest of the content that a pointer stands for.
func parseLFSPointer(text string) (_ verify.Digest, isPointer bool) {
	if !strings.HasPrefix(text, lfsPointerStart) {
		return verify.Digest{}, false
	}
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, " ")
		digest, err := verify.ParseDigest(value)
		if key == "oid" && err == nil {
			return digest, true
		}
	}
	return verify.Digest{}, false
}

// copyChecked keeps the mode of the file that it writes to.
func copyChecked(from, to string, want verify.Digest) error {
	if info, err := os.Lstat(from); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is no regular file")
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, verify.NewReader(in, want, verify.AnySize))
	return errors.Join(err, out.Close())
}

// upstreamLargeFiles leaves the transfer to git-lfs, which knows the servers' protocols and the user's logins.
func (f *Fetcher) upstreamLargeFiles(
	ctx context.Context, src Source, store string, files []largeFile,
) ([]string, error) {
	if skipsLargeFiles() {
		return nil, nil
	}
	if _, err := exec.LookPath("git-lfs"); err != nil {
		const format = "%s is kept in Git LFS; install git-lfs, or set GIT_LFS_SKIP_SMUDGE=1 to do without: %w"
		return nil, fmt.Errorf(format, files[0].path, exec.ErrNotFound)
	}
	// git-lfs takes the repository's own settings, such as another server, from HEAD.
	if _, err := plainGit(store).run(ctx, "", "update-ref", "--no-deref", "HEAD", src.Commit); err != nil {
		return nil, err
	}
	git := f.remoteGit(store)
	lfs := []string{"--git-dir=.", "-c", "remote.origin.url=" + src.URL(), "lfs"}
	if _, err := git.run(ctx, "", append(lfs, "fetch", "--include=", "--exclude=", "origin", "HEAD")...); err != nil {
		return nil, fmt.Errorf("its files in Git LFS, which GIT_LFS_SKIP_SMUDGE=1 does without: %w", err)
	}
	// The user may keep the content of all repositories in one place.
	settings, err := git.run(ctx, "", append(lfs, "env")...)
	if err != nil {
		return nil, err
	}
	_, storage, _ := strings.Cut(settings, "\nLocalMediaDir=")
	storage, _, _ = strings.Cut(storage, "\n")
	places := make([]string, len(files))
	for i, file := range files {
		hex := file.digest.Hex()
		places[i] = filepath.Join(storage, hex[:2], hex[2:4], hex)
	}
	return places, nil
}

// packedLargeFiles finds the content in the unpacked checkout that is being checked.
func packedLargeFiles(_ context.Context, src Source, _ string, files []largeFile) ([]string, error) {
	places := make([]string, len(files))
	for i, file := range files {
		places[i] = filepath.Join(src.URL(), file.path)
	}
	if skipsLargeFiles() {
		text, _ := os.ReadFile(places[0])
		if bytes.HasPrefix(text, []byte(lfsPointerStart)) {
			return nil, nil
		}
	}
	return places, nil
}

// checkWhole reads a packed checkout to its end, and reports whether it seems to have pointers in place of files.
func checkWhole(file io.ReaderAt) (hasPointers bool, err error) {
	plain, err := gzip.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return false, notWhole(err)
	}
	usesLFS := false
	archive := tar.NewReader(plain)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		isAttributes := path.Base(header.Name) == ".gitattributes"
		if isAttributes || header.Size <= longestLFSPointer {
			const mostRead = 1 << 20
			text, _ := io.ReadAll(io.LimitReader(archive, mostRead)) // damage shows below
			usesLFS = usesLFS || isAttributes && bytes.Contains(text, []byte("filter=lfs"))
			hasPointers = hasPointers || bytes.HasPrefix(text, []byte(lfsPointerStart))
		}
	}
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return false, notWhole(err)
	}
	return usesLFS && hasPointers, nil
}

func notWhole(cause error) error {
	return fmt.Errorf("%w: it is not a whole tar.gz: %w", ErrWrongContent, cause)
}
