package archive

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"
)

// The header comes from an entry's plan, which may have any bytes for it.
func FuzzBytecodeChangesOnlyInItsTime(f *testing.F) {
	f.Add("__pycache__/a.cpython-312.pyc", []byte("\xcb\x0d\r\n\x00\x00\x00\x00timesize"), true)
	f.Add("a.pyo", []byte("\x03\xf3\r\ntime"), false)
	f.Fuzz(func(t *testing.T, name string, header []byte, isCurrent bool) {
		table := &Table{Members: []*Member{{Type: File, Name: name}, {Type: File, Name: "a.py"}}}
		packed := &Packed{Table: table, Bytecode: map[int]Bytecode{1: {Header: header, Current: isCurrent}}}
		for _, stamp := range packed.SourceStamps() {
			if stamp[1] > int64(len(header)) {
				t.Errorf("the stamp %v is outside the header", stamp)
			}
		}
		if stale := table.StaleBytecode(packed.Bytecode, nil); isCurrent && len(stale) > 0 {
			t.Error("current bytecode counts as stale")
		}
		if source := sourceOf(name); source != "" && filepath.IsLocal(name) && !filepath.IsLocal(source) {
			t.Errorf("its source is %q", source)
		}
		stamped := bytes.Clone(packed.Bytecode[1].headerAt(time.Unix(1, 0)))
		if len(header) == bytecodeHeaderSize {
			copy(stamped[timeField:timeField+4], header[timeField:])
		}
		if !bytes.Equal(stamped, header) {
			t.Errorf("apart from its time, the header became %q", stamped)
		}
	})
}
