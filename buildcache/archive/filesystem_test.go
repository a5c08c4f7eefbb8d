package archive

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/testenv"
	"rcache/relocate"
)

func editsOf(t *testing.T, packed *Packed) map[int]relocate.Edits {
	edits := map[int]relocate.Edits{}
	for number, file := range packed.Plan {
		var err error
		edits[number], err = relocate.Move{From: []string{oldPrefix}, To: []string{"/new"}}.Edits(file)
		testenv.Check(t, err)
	}
	return edits
}

func checkSound(t *testing.T, table *Table, dir string, edits map[int]relocate.Edits) {
	t.Helper()
	checked, err := Check(t.Context(), table, dir, CheckOptions{Edits: edits})
	if err != nil || checked.Differences != nil {
		t.Errorf("the tree has %v, %v", checked.Differences, err)
	}
}

func TestRefusedHardLinkBecomesACopy(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(dir+"/first", []byte(oldPrefix+"/lib\n"), 0o555))
	testenv.Check(t, os.Mkdir(dir+"/sub", 0o755))
	testenv.Check(t, os.Link(dir+"/first", dir+"/sub/second"))
	packed, stored := pack(t, dir, 0)
	edits := editsOf(t, packed)
	built := time.Unix(1e9, 0)
	checkCopy := func(out string) {
		t.Helper()
		content, err := os.ReadFile(out + "/sub/second")
		testenv.Check(t, err)
		first := testenv.Must(os.Stat(out + "/first"))
		second := testenv.Must(os.Stat(out + "/sub/second"))
		if string(content) != "/new/lib\n" || second.Mode() != first.Mode() || !second.ModTime().Equal(built) {
			t.Errorf("the copy has %q, %v, %v", content, second.Mode(), second.ModTime())
		}
		checkSound(t, packed.Table, out, edits)
	}

	original := makeHardLink
	defer func() { makeHardLink = original }()
	for _, refusal := range []error{unix.EPERM, unix.EXDEV, unix.EMLINK} {
		makeHardLink = func(descriptor, string, string) error { return refusal }
		out := t.TempDir()
		testenv.Check(t, unpack(packed.Table, stored, out, UnpackOptions{Edits: edits, ModTime: built}))
		checkCopy(out)
	}

	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	moveDown := func(h *tar.Header) bool {
		h.Name = "top/" + h.Name
		h.Linkname = "top/" + h.Linkname
		return true
	}
	scanner := testenv.Must(relocate.NewScanner(nil))
	testenv.Must(WriteTar(t.Context(), dir, w, TarOptions{Scanner: scanner, Header: moveDown}))
	testenv.Check(t, w.Close())
	out := t.TempDir()
	extracted := testenv.Must(Extract(t.Context(), &stream, out, ExtractOptions{Marker: "first", ModTime: built}))
	testenv.Check(t, extracted.Edit(t.Context(), edits))
	checkCopy(out)
}

// groupMayWrite is a default ACL in the kernel's form: rwx for the owner and group 4242, r-x for the rest.
func groupMayWrite() []byte {
	const version, owner, ownGroup, group, mask, other, noID = 2, 1, 4, 8, 16, 32, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, version)
	entries := [][3]uint32{{owner, 7, noID}, {ownGroup, 5, noID}, {group, 7, 4242}, {mask, 7, noID}, {other, 5, noID}}
	for _, entry := range entries {
		acl = binary.LittleEndian.AppendUint16(acl, uint16(entry[0]))
		acl = binary.LittleEndian.AppendUint16(acl, uint16(entry[1]))
		acl = binary.LittleEndian.AppendUint32(acl, entry[2])
	}
	return acl
}

func TestUnpackUnderADefaultACLInheritsIt(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	testenv.Check(t, os.Mkdir(dir+"/sub", 0o755))
	testenv.Check(t, os.WriteFile(dir+"/sub/program", []byte(oldPrefix), 0o555))
	testenv.Check(t, os.WriteFile(dir+"/sub/data", nil, 0o644))
	if err := unix.Setxattr(out, "system.posix_acl_default", groupMayWrite(), 0); err != nil {
		t.Skipf("this file system has no ACLs: %v", err)
	}
	packed, stored := pack(t, dir, 0)
	testenv.Check(t, unpack(packed.Table, stored, out, UnpackOptions{}))
	if !maps.Equal(describe(t, out), describe(t, dir)) {
		t.Errorf("got %q\nwant %q", describe(t, out), describe(t, dir))
	}
	if _, err := unix.Getxattr(out+"/sub/data", "system.posix_acl_access", nil); err != nil {
		t.Errorf("the file has not inherited the ACL: %v", err)
	}
	checkSound(t, packed.Table, out, nil)
}

func TestUnpacksShareTheFewDescriptorsThatAreLeft(t *testing.T) {
	dir := t.TempDir()
	for i := range 40 {
		testenv.Check(t, os.WriteFile(fmt.Sprint(dir, "/", i), []byte("content"), 0o644))
	}
	packed, stored := pack(t, dir, 0)
	outs := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}

	var limit unix.Rlimit
	testenv.Check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	testenv.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { testenv.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	var held []int
	for fd, err := unix.Dup(2); err == nil; fd, err = unix.Dup(2) {
		held = append(held, fd)
	}
	errs := make([]error, len(outs))
	var unpacks sync.WaitGroup
	for i, out := range outs {
		unpacks.Go(func() { errs[i] = unpack(packed.Table, stored, out, UnpackOptions{}) })
	}
	for _, fd := range held {
		time.Sleep(time.Millisecond)
		testenv.Check(t, unix.Close(fd))
	}
	unpacks.Wait()
	testenv.Check(t, errors.Join(errs...))
}

func TestPackNotesThePrivilegesThatItDrops(t *testing.T) {
	dir := t.TempDir()
	for _, m := range []struct {
		path string
		mode fs.FileMode
	}{
		{"capable", 0o755},
		{"shared/", 0o755 | fs.ModeSetgid},
		{"shared/inherited/", 0o755 | fs.ModeSetgid},
		{"shared/program", 0o755 | fs.ModeSetuid | fs.ModeSetgid},
		{"spool/", 0o777 | fs.ModeSticky},
	} {
		path := dir + "/" + m.path
		if strings.HasSuffix(path, "/") {
			testenv.Check(t, os.Mkdir(path, 0o755))
		} else {
			testenv.Check(t, os.WriteFile(path, []byte("content"), 0o755))
		}
		testenv.Check(t, os.Chmod(path, m.mode))
	}
	want := map[int][]Privilege{2: {SetGID}, 4: {SetUID, SetGID}, 5: {Sticky}}
	const rawSockets = "\x00\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	if unix.Setxattr(dir+"/capable", "security.capability", []byte(rawSockets), 0) == nil { // only root may
		want[1] = []Privilege{Capabilities}
	}
	if packed, _ := pack(t, dir, 0); !reflect.DeepEqual(packed.Privileges, want) {
		t.Errorf("got %v; want %v", packed.Privileges, want)
	}
}
