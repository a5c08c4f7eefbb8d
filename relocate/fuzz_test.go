package relocate_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/relocate"
)

// FuzzWhatIsScannedMovesAndMovesBack covers the readers of #! lines, ELF files, static libraries and bytecode.
func FuzzWhatIsScannedMovesAndMovesBack(f *testing.F) {
	const from = "/lib"
	shell, _ := os.ReadFile("/bin/sh") // its headers name a loader
	shell = bytes.Replace(shell[:min(len(shell), 4096)], []byte("/lib64/"), []byte("/lib/x/"), 1)
	for _, seed := range []string{
		"#!/lib/bin/python -u\n'/lib'",
		"#!/lib/sh\n\x00/lib\x00",
		"#!/bin/sh /lib/bin/sbang\n<?php #!/lib/php -f\n ?>\n",
		"\x61\x0d\r\n\x00\x00\x00\x00timesizec/lib/a.py",
		"\x00/\x00l\x00i\x00b\x00\x00 \\/lib %2Flib",
		"x\x9c\x01\x04\x00\xfb\xff/lib\x03\x2e\x01\x67",
		string(shell),
		fmt.Sprintf("!<arch>\n%-48s%-10d`\n%s", "a.o/", len(shell), shell),
	} {
		f.Add([]byte(seed), "/a")
		f.Add([]byte(seed), "/a longer one")
	}
	f.Fuzz(func(t *testing.T, content []byte, to string) {
		plan, err := scan(content, relocate.MinPart, relocate.Prefix{Path: from})
		if err != nil {
			t.Fatal(err)
		}
		if plan == nil {
			return
		}
		edits, err := relocate.Move{From: []string{from}, To: []string{to}}.Edits(plan)
		if _, misfit := errors.AsType[*relocate.FitError](err); misfit {
			return
		} else if err != nil {
			t.Fatalf("%+v: %v", plan, err)
		}
		moved, _ := edits.Apply(bytes.Clone(content), 0)
		if plan.Kind == relocate.Binary && len(moved) != len(content) {
			t.Errorf("a binary file of %d bytes now has %d", len(content), len(moved))
		}
		var back bytes.Buffer
		err = edits.Undo(&back, bufio.NewReader(bytes.NewReader(moved)))
		if err != nil || !bytes.Equal(back.Bytes(), content) {
			t.Errorf("%q came back as %q: %v", moved, back.Bytes(), err)
		}
	})
}

// FuzzAStoredPlanEditsPartsAsItDoesTheWhole takes plans that no scanner wrote.
func FuzzAStoredPlanEditsPartsAsItDoesTheWhole(f *testing.F) {
	f.Add(`{"kind":"text","sites":[[2,0],[20,1]],
		"spans":[{"kind":"shebang","offset":0,"text":"IyEvb2xkL3No"}]}`, uint8(4))
	f.Add(`{"kind":"binary","sites":[[1,0],[30,1]],"debug":[[30,40]],
		"spans":[{"kind":"rpath","offset":1,"text":"L29sZC9saWI="}]}`, uint8(3))
	f.Add(`{"kind":"text","sites":[[2,0],[20,1]],"encodings":{"2":"utf-16le","20":"percent"}}`, uint8(4))
	f.Add(`{"kind":"text","sites":[[9223372036854775806,0]]}`, uint8(3))
	move := relocate.Move{From: []string{"/old", "/other"}, To: []string{"/a/longer/one", "/x"}, Grow: true}
	f.Fuzz(func(t *testing.T, stored string, seam uint8) {
		var plan relocate.File
		if json.Unmarshal([]byte(stored), &plan) != nil {
			return
		}
		edits, err := move.Edits(&plan)
		if err != nil {
			return
		}
		content := bytes.Repeat([]byte("0123456789abcdef"), 17)
		whole, _ := edits.Apply(bytes.Clone(content), 0)
		head, _ := edits.Apply(bytes.Clone(content[:int(seam)+1]), 0)
		tail, at := edits.Apply(bytes.Clone(content[int(seam)+1:]), int64(seam)+1)
		if at != int64(len(head)) || !bytes.Equal(append(head, tail...), whole) {
			t.Errorf("%q and, at %d, %q are not %q", head, at, tail, whole)
		}
	})
}
