package relocate_test

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
	"rcache/relocate"
)

const hidden = "/opt/hidden/prefix"

func compressWith(t *testing.T, program, content string) string {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, program), "-c")
	cmd.Stdin = strings.NewReader(content)
	return string(testenv.Must(cmd.Output()))
}

func deflate(content string, level int) string {
	var stored strings.Builder
	w := testenv.Must(zlib.NewWriterLevel(&stored, level))
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return stored.String()
}

func zipOf(method uint16, contents ...string) string {
	var stored strings.Builder
	w := zip.NewWriter(&stored)
	for _, content := range contents {
		_, _ = io.WriteString(testenv.Must(w.CreateHeader(&zip.FileHeader{Name: "member", Method: method})), content)
	}
	_ = w.Close()
	return stored.String()
}

func searchCompressed(t *testing.T, content string) (relocate.Compressed, *relocate.File) {
	scanner := testenv.Must(relocate.NewScanner([]relocate.Prefix{{Path: "/other"}, {Path: hidden}}))
	s := scanner.Start(strings.NewReader(content), int64(len(content)), false)
	if err := s.Add([]byte(content), 0); err != nil {
		t.Fatal(err)
	}
	found := s.SearchCompressed()
	file, _ := s.Finish()
	return found, file
}

func TestPrefixInCompressedDataIsFoundAndLeftAlone(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := strings.Repeat("path = "+hidden+"/share\n", 20)
	for name, content := range map[string]string{
		"gzip":               compressWith(t, "gzip", text),
		"second gzip member": compressWith(t, "gzip", "nothing") + compressWith(t, "gzip", text),
		"xz":                 compressWith(t, "xz", text),
		"zstd":               compressWith(t, "zstd", text),
		"bzip2":              compressWith(t, "bzip2", text),
		"zlib":               deflate(text, zlib.BestSpeed),
		"zlib after noise":   string(noise) + deflate(text, zlib.BestCompression) + "more",
		"stored in zlib":     deflate(text, zlib.NoCompression),
		"across two chunks":  deflate(strings.Repeat(" ", 256<<10-5)+hidden, zlib.BestSpeed),
		"zip":                "#!/bin/sh\n" + zipOf(zip.Deflate, "nothing", text),
		"stored in zip":      zipOf(zip.Store, "nothing", text),
		"zip in gzip":        compressWith(t, "gzip", zipOf(zip.Deflate, text)),
	} {
		found, file := searchCompressed(t, content)
		if !slices.Equal(found.Prefixes, []int{1}) || found.Partial || file != nil {
			t.Errorf("%s: found %+v, and the sites %+v", name, found, file)
		}
	}
	found, file := searchCompressed(t, string(noise)+deflate("nothing", zlib.BestSpeed)+hidden+"\x00")
	if found.Prefixes != nil || file == nil {
		t.Errorf("beside compressed data: found %+v, and the sites %+v", found, file)
	}
}

func TestCompressedDebugSectionIsNoFault(t *testing.T) {
	program := compile(t, "#line 1 \""+hidden+"/a.c\"\nint main(void) { return 0; }", "-g", "-gz=zlib")
	if found, _ := searchCompressed(t, program); found.Prefixes != nil {
		t.Errorf("found %+v", found)
	}
	if found, _ := searchCompressed(t, program+deflate(hidden, zlib.BestSpeed)); found.Prefixes == nil {
		t.Error("an archive after the program was not searched")
	}
}

func TestSearchOfEndlessDataStopsAndSaysSo(t *testing.T) {
	zeros := string(bytes.Repeat([]byte{0}, relocate.SearchLimit+1<<20))
	if found, _ := searchCompressed(t, deflate(zeros, zlib.BestSpeed)); !found.Partial {
		t.Errorf("found %+v", found)
	}
}
