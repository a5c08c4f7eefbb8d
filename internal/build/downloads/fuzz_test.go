package downloads

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/build/downloads/locked"
	"rcache/internal/testenv"
	"rcache/verify"
)

func FuzzARecordThatIsReadCanBeServed(f *testing.F) {
	digest := verify.Sum(nil).Hex()
	f.Add([]byte(digest + "\n"))
	f.Add([]byte(`{"format": 1, "builds": ["b", "a"], "answers": [
		{"request": "r", "url": "https://x.test/a", "method": "GET", "status": 200, "sha256": "` + digest + `"},
		{"request": "s", "url": "https://x.test/b", "accept": "*", "status": 302, "location": "/a"}]}`))
	f.Add([]byte(`{"format": 1, "answers": [{"url": "https://x.test/no-status"}]}`))
	f.Add([]byte(`{"format": 1, "answers": [{"status": 200, "sha256": "ab"}]}`))
	read := func(text []byte) (*Record, error) { return ReadRecord(bytes.NewReader(text), verify.Sum(text).Hex()) }
	f.Fuzz(func(t *testing.T, text []byte) {
		if named, err := ParseNote(text); err == nil && named != strings.TrimSpace(string(text)) {
			t.Errorf("as a note it names %q", named)
		}
		record, err := read(text)
		if err != nil {
			return
		}
		for _, answer := range record.Answers {
			if _, err := verify.ParseDigest("sha256:" + answer.SHA256); err != nil && answer.SHA256 != "" {
				t.Error(err)
			}
			serveAnswer(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil), answer, "")
		}
		if again, err := read(record.Encode()); err != nil || again.Digest() != record.Digest() {
			t.Errorf("the record does not survive encoding: %v", err)
		}
	})
}

func FuzzGitsReleaseIsNoPartOfItsWishes(f *testing.F) {
	f.Add([]byte("0012command=fetch\n00010009done\n0000"))
	f.Add([]byte("0018want abab agent=git\n00"))
	from := func(release string, body []byte) string {
		line := "agent=git/" + release + "\n"
		return gitWishes(fmt.Appendf(nil, "%04x%s%s", 4+len(line), line, body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if old, recent := from("2.9", body), from("2.50.1", body); old != recent {
			t.Errorf("one release asks for %q, and another for %q", old, recent)
		}
	})
}

func FuzzAPackumentNamesTheLockedTarball(f *testing.F) {
	f.Add("package/package.json", "\ufeff"+`{"name": "a", "dist": {"tarball": "https://y.test/other.tgz"}}`)
	f.Add("./a/package.json", "{}")
	f.Add("package/package.json", "null")
	const address = "https://x.test/a.tgz"
	file := lockedFile{
		File: locked.File{Name: "a", Version: "1", Digest: verify.Sum(nil).Hex(), From: address},
		path: filepath.Join(f.TempDir(), "a.tgz"),
	}
	f.Fuzz(func(t *testing.T, name, content string) {
		var tarball bytes.Buffer
		w := tar.NewWriter(&tarball)
		if w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}) != nil {
			t.Skip("no member can have that name")
		}
		tarball.WriteString(content)
		testenv.Must(0, os.WriteFile(file.path, tarball.Bytes(), 0o600))
		text, err := packument([]lockedFile{file})
		if err != nil {
			return
		}
		var list struct{ Versions map[string]manifest }
		testenv.Must(0, json.Unmarshal(text, &list))
		if !bytes.Contains(list.Versions["1"]["dist"], []byte(address)) {
			t.Errorf("the list is %s", text)
		}
	})
}
