package fetch

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"rcache/verify"
)

// This file checks the files of Go modules. A go.sum has the digest of what is in a zip file,
// and not of its bytes. So that no damage to a stored one goes unseen, it ends in a seal: the
// SHA-256, in hex, of all before that. Readers of zip files pass over it.

const sealSize = 64

// moduleID names a module's file by its sum, or is empty if that is malformed.
func (s Source) moduleID() string {
	sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(s.ModuleSum, "h1:"))
	if err != nil || len(sum) == 0 {
		return ""
	}
	name := hex.EncodeToString(sum)
	return "go/" + name[:2] + "/" + name
}

// ModuleSource returns the source that a mirror keeps under a file name such as HEX.zip or HEX.mod.
func ModuleSource(fileName string) (_ Source, ok bool) {
	name, extension, _ := strings.Cut(fileName, ".")
	sum, err := hex.DecodeString(name)
	src := Source{Kind: Download, ModuleSum: "h1:" + base64.StdEncoding.EncodeToString(sum), Extension: extension}
	return src, err == nil && len(sum) > 0 && (extension == "zip" || extension == "mod")
}

func (s Source) isSealed() bool { return s.ModuleSum != "" && s.Extension == "zip" }

// acceptModule checks what a module proxy has sent, and seals it.
func (s Source) acceptModule(part *partial) error {
	if err := s.checkModuleSum(io.NewSectionReader(part.file, 0, part.size())); err != nil || !s.isSealed() {
		return err
	}
	_, err := io.WriteString(part, part.hasher.Digest().Hex())
	return err
}

// checkStoredModule checks a module's file as a mirror or the download cache holds it.
func (s Source) checkStoredModule(file io.ReaderAt, size int64) error {
	if !s.isSealed() {
		return s.checkModuleSum(io.NewSectionReader(file, 0, size))
	}
	size = max(size-sealSize, 0)
	hasher := verify.NewHasher()
	if _, err := io.Copy(hasher, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	seal, err := io.ReadAll(io.NewSectionReader(file, size, sealSize))
	if err != nil {
		return err
	}
	if !bytes.Equal(seal, []byte(hasher.Digest().Hex())) {
		return fmt.Errorf("%w: it has changed since it was stored", ErrWrongContent)
	}
	return s.checkModuleSum(io.NewSectionReader(file, 0, size))
}

func (s Source) checkModuleSum(content *io.SectionReader) error {
	names := []string{"go.mod"}
	open := func(string) (io.ReadCloser, error) { return io.NopCloser(content), nil }
	if s.isSealed() {
		archive, err := zip.NewReader(content, content.Size())
		if err != nil {
			return fmt.Errorf("%w: %w", ErrWrongContent, err)
		}
		members := map[string]*zip.File{}
		names = nil
		for _, member := range archive.File {
			names = append(names, member.Name)
			members[member.Name] = member
		}
		open = func(name string) (io.ReadCloser, error) { return members[name].Open() }
	}
	got, err := dirhash.Hash1(names, open)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrWrongContent, err)
	}
	if got != s.ModuleSum {
		return fmt.Errorf("%w: go.sum has %s, but this file gives %s", ErrWrongContent, s.ModuleSum, got)
	}
	return nil
}
