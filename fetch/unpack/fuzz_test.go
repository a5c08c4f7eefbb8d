package unpack_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rcache/fetch/unpack"
	"rcache/internal/testenv"
)

// The checksum covers a member's content, so a change to the rest may pass.
func FuzzLzipGivesItsContentOrAnError(f *testing.F) {
	const text = "one line, and one line again\n"
	lzip := exec.Command(testenv.Program(f, "lzip"))
	lzip.Stdin = strings.NewReader(text)
	member := testenv.Must(lzip.Output())
	f.Add(uint8(0), []byte{}, uint8(255))
	f.Add(uint8(9), []byte{1, 2}, uint8(30))
	f.Add(uint8(0), []byte{}, uint8(2)) // it ends just after the header
	const magicSize = 5
	f.Fuzz(func(t *testing.T, at uint8, damage []byte, length uint8) {
		data := bytes.Clone(member)
		copy(data[min(magicSize+int(at), len(data)):], damage)
		data = data[:min(magicSize+int(length), len(data))]
		got, err := io.ReadAll(testenv.Must(unpack.Decompress(bytes.NewReader(data))))
		if err == nil && string(got) != text {
			t.Errorf("%q gives %q", data, got)
		}
	})
}

func FuzzZip(f *testing.F) {
	f.Add(zipOf("top/", "top/a", `top\b\c`, "top/l -> b"))
	f.Add(zipOf("l -> ..", "l/a"))
	f.Fuzz(checkLeavesOnlyItsTree)
}

func Fuzz7z(f *testing.F) {
	dir := f.TempDir()
	testenv.Must(0, os.Mkdir(dir+"/top", 0o755))
	testenv.Must(0, os.WriteFile(dir+"/top/a", []byte("text"), 0o644))
	for _, method := range []string{"Copy", "LZMA2"} {
		// The header stays plain, so that changes reach its fields.
		pack := exec.Command(testenv.Program(f, "7zr"), "a", "-mhc=off", "-m0="+method, method+".7z", "top")
		pack.Dir = dir
		testenv.Must(pack.Output())
		f.Add(testenv.Must(os.ReadFile(filepath.Join(dir, method+".7z"))))
	}
	// Its header has two files, and content for one.
	f.Add([]byte("7z\xbc\xaf'\x1c\x00\x04sum1\x04\x00\x00\x00\x00\x00\x00\x00the sizesum2text" +
		"\x01\x04\x06\x00\x01\t\x04\x00\a\v\x01\x00\x01\x01\x00\f\x04\x00\b\n\x01sum3\x00\x00" +
		"\x05\x02\x00\x00"))
	f.Fuzz(func(t *testing.T, archive []byte) { checkLeavesOnlyItsTree(t, with7zChecksums(archive)) })
}

// with7zChecksums mends those of the two headers, or no change to them would be read.
func with7zChecksums(archive []byte) []byte {
	const startSum, offsetField, sizeField, headerSum, startSize = 8, 12, 20, 28, 32
	if len(archive) < startSize {
		return archive
	}
	archive = bytes.Clone(archive)
	header := archive[startSize:]
	header = header[min(binary.LittleEndian.Uint64(archive[offsetField:]), uint64(len(header))):]
	binary.LittleEndian.PutUint64(archive[sizeField:], uint64(len(header)))
	binary.LittleEndian.PutUint32(archive[headerSum:], crc32.ChecksumIEEE(header))
	binary.LittleEndian.PutUint32(archive[startSum:], crc32.ChecksumIEEE(archive[offsetField:startSize]))
	return archive
}

// checkLeavesOnlyItsTree wants an archive that is refused to leave nothing at all.
func checkLeavesOnlyItsTree(t *testing.T, archive []byte) {
	dir := t.TempDir()
	_, _, err := extract(t, dir, archive)
	left := testenv.Must(os.ReadDir(dir))
	if err != nil && len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
	if err == nil && (len(left) != 1 || !left[0].IsDir()) {
		t.Errorf("it left %v", left)
	}
}
