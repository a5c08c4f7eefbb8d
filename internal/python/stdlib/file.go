package stdlib

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// file is any Python file object. Writes are not buffered: nothing here closes
// a file that a program drops, and what it wrote must not be lost.
type file struct {
	class *py.Class
	// raw is a *world.File, an *os.File for a pipe, a *memory or a stream.
	raw        io.ReadWriter
	name       py.Value
	mode       string
	ahead      *bufio.Reader
	closed     bool
	afterClose func() error

	binary           bool
	encoding, errors string
	// newline is as open() takes it; nil turns every line end that is read into "\n".
	newline *string
}

var (
	fileType             = py.NewType("io.IOBase")
	textFileType         = py.NewType("io.TextIOWrapper", fileType)
	unsupportedOperation = py.NewType("io.UnsupportedOperation", py.OSError, py.ValueError)
)

func init() { fileType.Define(fileMembers) }

func newFile(raw io.ReadWriter, name py.Value, mode string) *file {
	f := &file{class: textFileType, raw: raw, name: name, mode: mode, encoding: "utf-8", errors: "strict"}
	if f.binary = strings.Contains(mode, "b"); f.binary {
		f.class = fileType
	}
	return f
}

func (f *file) setEncoding(name string) {
	if f.encoding = strings.ToLower(name); f.encoding == "utf8" || f.encoding == "utf_8" {
		f.encoding = "utf-8"
	}
}

func (f *file) Type() *py.Class { return f.class }

// Stream returns what lies under an open file object, for use by a child
// process. It is an open file where there is one.
func Stream(v py.Value) (io.ReadWriter, bool) {
	f, ok := py.Unwrap(v).(*file)
	if !ok || f.closed || f.giveBack() != nil {
		return nil, false
	}
	if s, ok := f.raw.(stream); ok {
		return inherited(s.to), true
	}
	return f.raw, true
}

// inherited returns a standard stream in the form that suits a child process.
func inherited(to *io.Writer) io.ReadWriter {
	switch open := (*to).(type) {
	case *os.File:
		return open
	case *world.File:
		return open
	}
	return stream{to}
}

func (f *file) buffered() *bufio.Reader {
	if f.ahead == nil {
		f.ahead = bufio.NewReader(f.raw)
	}
	return f.ahead
}

func (f *file) readable() bool { return strings.ContainsAny(f.mode, "r+") }
func (f *file) writable() bool { return strings.ContainsAny(f.mode, "wxa+") }

func (f *file) check(able bool, what string) error {
	if f.closed {
		return py.ValueError.Errorf("I/O operation on closed file.")
	}
	if !able {
		return unsupportedOperation.Errorf("not %s", what)
	}
	return nil
}

// giveBack moves the position of the file to that of the reader.
func (f *file) giveBack() error {
	seeker, ok := f.raw.(io.Seeker)
	if !ok || f.ahead == nil || f.ahead.Buffered() == 0 {
		return nil
	}
	_, err := seeker.Seek(-int64(f.ahead.Buffered()), io.SeekCurrent)
	f.ahead.Reset(f.raw)
	return err
}

// read returns up to limit characters, or all if that is negative; or one line of them.
func (f *file) read(in *py.Interp, limit int, line bool) (py.Value, error) {
	if err := f.check(f.readable(), "readable"); err != nil {
		return nil, err
	}
	var data []byte
	for done := false; !done && limit != 0; {
		if _, err := f.buffered().Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		before := len(data)
		data, limit = f.take(data, limit, line)
		done = line && f.endsLine(data[len(data)-1])
		if err := spend(in, 1, len(data)-before, 1); err != nil {
			return nil, err
		}
	}
	return f.decode(in, data)
}

func (f *file) translates() bool { return !f.binary && f.newline == nil }

func (f *file) endsLine(c byte) bool {
	if c == '\r' && !f.binary && f.newline != nil && *f.newline == "" {
		next, _ := f.ahead.Peek(1) // An error shows in the next read.
		return string(next) != "\n"
	}
	return c == '\n'
}

// take moves buffered bytes to data, stopping after a line end that matters.
func (f *file) take(data []byte, limit int, line bool) (_ []byte, left int) {
	chunk, _ := f.ahead.Peek(f.ahead.Buffered()) // It is there.
	if i := bytes.IndexAny(chunk, "\r\n"); i >= 0 && (line || f.translates()) {
		chunk = chunk[:i+1]
	}
	switch {
	case limit > 0 && (f.binary || f.encoding != "utf-8"):
		chunk = chunk[:min(limit, len(chunk))]
		limit -= len(chunk)
	case limit > 0:
		if !utf8.FullRune(chunk) {
			chunk, _ = f.ahead.Peek(utf8.UTFMax)
		}
		_, size := utf8.DecodeRune(chunk)
		chunk, limit = chunk[:size], limit-1
	}
	data = append(data, chunk...)
	_, _ = f.ahead.Discard(len(chunk))
	if last := &data[len(data)-1]; *last == '\r' && f.translates() {
		*last = '\n'
		if next, _ := f.ahead.Peek(1); string(next) == "\n" {
			_, _ = f.ahead.Discard(1)
		}
	}
	return data, limit
}

func (f *file) decode(in *py.Interp, data []byte) (py.Value, error) {
	if f.binary || f.encoding == "utf-8" && utf8.Valid(data) {
		return textAs(f.binary, string(data)), nil
	}
	return in.CallMethod(py.Bytes(data), "decode", py.Str(f.encoding), py.Str(f.errors))
}

func (f *file) write(in *py.Interp, v py.Value) (py.Value, error) {
	if err := f.check(f.writable(), "writable"); err != nil {
		return nil, err
	}
	s, err := textOf(f.binary, v)
	if err != nil {
		return nil, err
	}
	if f.newline != nil && *f.newline != "" {
		s = strings.ReplaceAll(s, "\n", *f.newline)
	}
	if f.encoding != "utf-8" {
		encoded, err := in.CallMethod(py.Str(s), "encode", py.Str(f.encoding), py.Str(f.errors))
		if err != nil {
			return nil, err
		}
		s = string(encoded.(py.Bytes))
	}
	if err := in.Alloc(len(s), 1); err != nil {
		return nil, err
	}
	if err := f.giveBack(); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(f.raw, s); err != nil {
		return nil, err
	}
	n, err := in.Len(v)
	return py.Int(n), err
}

func (f *file) Next(in *py.Interp) (py.Value, error) {
	line, err := f.read(in, -1, true)
	if err != nil || line == textAs(f.binary, "") {
		return nil, err
	}
	return line, nil
}

func (f *file) Iter(*py.Interp) (py.Iterator, error) { return f, nil }

func (f *file) close() (err error) {
	if f.closed {
		return nil
	}
	f.closed = true
	if closer, ok := f.raw.(io.Closer); ok {
		err = closer.Close()
	}
	if f.afterClose == nil {
		return err
	}
	afterErr := f.afterClose() // This runs even if the file did not close well.
	if err != nil {
		return err
	}
	return afterErr
}

// randomAccess is a file on disk or in memory.
type randomAccess interface {
	io.Seeker
	Truncate(size int64) error
}

func (f *file) seek(offset, whence int) (py.Int, error) {
	seeker, ok := f.raw.(randomAccess)
	if err := f.check(ok, "seekable"); err != nil {
		return 0, err
	}
	if err := f.giveBack(); err != nil {
		return 0, err
	}
	pos, err := seeker.Seek(int64(offset), whence)
	return py.Int(pos), err
}

func (f *file) truncate(c call) (py.Value, error) {
	pos, err := f.seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	size := int(pos)
	if err := c.unpack("size?", &size); err != nil {
		return nil, err
	}
	return py.Int(size), f.raw.(randomAccess).Truncate(int64(size))
}

func (f *file) fileno(call) (py.Value, error) {
	raw, _ := Stream(f)
	descriptor, ok := raw.(interface{ Fd() uintptr })
	if !ok {
		return nil, f.check(false, "a file with a descriptor")
	}
	return py.Int(descriptor.Fd()), nil
}

func reader(line bool) method[*file] {
	return func(f *file, c call) (py.Value, error) {
		limit := -1
		if err := c.unpack("size?", &limit); err != nil {
			return nil, err
		}
		return f.read(c.in, limit, line)
	}
}

func fileMembers() py.Members {
	closeFile := func(f *file, _ call) (py.Value, error) { return nil, f.close() }
	return merge(lacking("file", "buffer readinto seekable reconfigure"), methods[*file]{
		"read":     reader(false),
		"readline": reader(true),
		"readlines": func(f *file, c call) (py.Value, error) {
			lines, err := c.in.Collect(f)
			return py.NewList(lines...), err
		},
		"write": unaryMethod("data", func(f *file, c call, v py.Value) (py.Value, error) { return f.write(c.in, v) }),
		"writelines": unaryMethod("lines", func(f *file, c call, lines py.Value) (py.Value, error) {
			return nil, c.in.Iterate(lines, func(line py.Value) error {
				_, err := f.write(c.in, line)
				return err
			})
		}),
		"seek": func(f *file, c call) (py.Value, error) {
			seek := func(_ call, offset, whence int) (py.Value, error) { return f.seek(offset, whence) }
			return binary("offset", "whence?", seek)(c)
		},
		"tell":      func(f *file, _ call) (py.Value, error) { return f.seek(0, io.SeekCurrent) },
		"truncate":  (*file).truncate,
		"fileno":    (*file).fileno,
		"flush":     func(f *file, _ call) (py.Value, error) { return nil, f.check(true, "") },
		"isatty":    func(*file, call) (py.Value, error) { return py.False, nil },
		"readable":  func(f *file, _ call) (py.Value, error) { return py.Bool(f.readable()), nil },
		"writable":  func(f *file, _ call) (py.Value, error) { return py.Bool(f.writable()), nil },
		"__enter__": func(f *file, _ call) (py.Value, error) { return f, f.check(true, "") },
		"__exit__":  closeFile,
		"close":     closeFile,
	}.members(), getters[*file]{
		"name":     func(f *file) py.Value { return f.name },
		"mode":     func(f *file) py.Value { return py.Str(f.mode) },
		"closed":   func(f *file) py.Value { return py.Bool(f.closed) },
		"encoding": func(f *file) py.Value { return py.Str(f.encoding) },
	}.members())
}
