package secrets

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"rcache/buildcache/archive"
	"rcache/fetch/unpack"
)

// A LeakError says that something which was to be published holds a secret.
type LeakError struct {
	File   string // in what was to be published
	Secret string // what it is
}

func (e *LeakError) Error() string {
	return fmt.Sprintf("%s %s, and a key or credential is never published; take it out", e.File, e.Secret)
}

// match returns an error if a file is one of the secrets, under whatever name.
func (s *Set) match(file string, size int64, sum digest) error {
	for _, secret := range s.bySize()[size] {
		if own, isSecret := secret.digest(); !isSecret || own != sum {
			continue
		}
		if secret.name == file {
			return &LeakError{file, "is a secret of yours"}
		}
		return &LeakError{file, "has the same content as " + secret.name}
	}
	return nil
}

// isGitConfig reports the settings of a checkout, a submodule or a bare clone, where CI systems leave their tokens.
func isGitConfig(file string) bool {
	return path.Base(file) == "config" && strings.Contains(file, ".git/")
}

// CheckFile returns a [*LeakError] if a file is a secret. It reads only one that may be. A nil Set finds none.
func (s *Set) CheckFile(name string, size int64, content io.Reader) error {
	return s.checkMember(path.Dir(name), path.Base(name), size, content)
}

// checkMember is [Set.CheckFile] for a file of a tree or an archive.
func (s *Set) checkMember(top, member string, size int64, content io.Reader) error {
	name := path.Join(top, member)
	isSecret := testByName(member)
	if s == nil || len(s.bySize()[size]) == 0 && !isGitConfig(name) && isSecret == nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(content, largest))
	if err != nil {
		return err
	}
	if isGitConfig(name) && httpPattern().Match(text) {
		return &LeakError{name, "holds a password or a token"}
	}
	if err := s.match(name, size, sha256.Sum256(text)); err != nil {
		return err
	}
	if isSecret != nil && isSecret(text) {
		return &LeakError{name, "holds a key, a password or a token"}
	}
	return nil
}

// CheckRecord returns a [*LeakError] if the record of a build quotes one of the secrets, plainly or as a JSON string.
func (s *Set) CheckRecord(record []byte) error {
	for _, secrets := range s.bySize() {
		for _, secret := range secrets {
			if _, isSecret := secret.digest(); !isSecret {
				continue
			}
			plain := bytes.TrimSpace(secret.content())
			quoted, _ := jsontext.AppendQuote(nil, plain) // it replaces bytes that are not UTF-8
			if bytes.Contains(record, plain) || bytes.Contains(record, quoted[1:len(quoted)-1]) {
				return &LeakError{"it", "quotes " + secret.name}
			}
		}
	}
	return nil
}

// CheckTree returns a [*LeakError] if the tree in dir, which the table describes, holds a secret.
func (s *Set) CheckTree(dir string, table *archive.Table) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	bySize := s.bySize()
	hasDigests := len(table.Frames) > 0 // the table of a plain tar stream need not have them
	for i, member := range table.Members {
		hasTellingName := member.Name == "config" || kindNamed(member.Name).isSecret != nil
		if member.Type != archive.File || len(bySize[member.Size]) == 0 && !hasTellingName {
			continue
		}
		name := table.Path(i + 1)
		if hasDigests && !isGitConfig(name) && testByName(name) == nil {
			err = s.match(filepath.Join(dir, name), member.Size, member.SHA256)
		} else {
			err = s.checkOnDisk(dir, name, member.Size)
		}
		if err != nil {
			return err
		}
	}
	return s.checkFolders(dir)
}

func (s *Set) checkOnDisk(dir, name string, size int64) error {
	content, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer content.Close()
	return s.checkMember(dir, name, size, content)
}

// checkFolders finds a folder for secrets in a tree, as it may hold files of kinds that are not known here.
func (s *Set) checkFolders(dir string) error {
	top, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	for _, folder := range s.folders() {
		if !strings.HasPrefix(folder+"/", top+"/") {
			continue
		}
		if entries, _ := os.ReadDir(folder); len(entries) > 0 {
			return &LeakError{folder, "is where you keep secrets"}
		}
	}
	return nil
}

// findFolders returns the places that are folders, with their links resolved.
func (s *Set) findFolders() []string {
	var folders []string
	for _, p := range s.places {
		if info, err := os.Stat(p.path); err != nil || !info.IsDir() {
			continue
		}
		if folder, err := filepath.EvalSymlinks(p.path); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// CheckSource is [Set.CheckFile] for a file and, if it is a zip or tar archive, for each of its members.
func (s *Set) CheckSource(ctx context.Context, name string, size int64, content io.ReaderAt) error {
	if s == nil {
		return nil
	}
	if err := s.CheckFile(name, size, io.NewSectionReader(content, 0, size)); err != nil {
		return err
	}
	if zipped, err := zip.NewReader(content, size); err == nil {
		return s.checkZip(name, zipped)
	}
	plain, err := unpack.Decompress(io.NewSectionReader(content, 0, size))
	if err != nil {
		return nil //nolint:nilerr // it is no archive
	}
	defer plain.Close()
	members := tar.NewReader(plain)
	for ctx.Err() == nil {
		header, err := members.Next()
		if err != nil {
			return nil //nolint:nilerr // the end, or it is no archive
		}
		if err := s.checkMember(name, header.Name, header.Size, members); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Set) checkZip(name string, zipped *zip.Reader) error {
	for _, member := range zipped.File {
		content, err := member.Open()
		if err != nil {
			continue // a method that only the unpacker knows
		}
		err = s.checkMember(name, member.Name, int64(member.UncompressedSize64), content)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
