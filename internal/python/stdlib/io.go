package stdlib

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

var (
	stringIOType = py.NewType("io.StringIO", fileType)
	bytesIOType  = py.NewType("io.BytesIO", fileType)
)

func init() {
	stringIOType.Define(func() py.Members { return memoryMembers(stringIOType, "r+") })
	bytesIOType.Define(func() py.Members { return memoryMembers(bytesIOType, "r+b") })
}

func defineIO(m module) {
	m.classes(fileType, textFileType, stringIOType, bytesIOType, unsupportedOperation)
	m.functions(functions{"open": open})
	m.ints(map[string]int{"SEEK_SET": io.SeekStart, "SEEK_CUR": io.SeekCurrent, "SEEK_END": io.SeekEnd})
}

func open(c call) (py.Value, error) {
	var name, newline py.Value
	mode, encoding, errors := "r", "utf-8", "strict"
	if err := c.unpack("file", &name, "mode?", &mode, "buffering?", new(int),
		"encoding?", &encoding, "errors?", &errors, "newline?", &newline); err != nil {
		return nil, err
	}
	raw, err := openRaw(c.in, name, mode)
	if err != nil {
		return nil, err
	}
	f := newFile(raw, name, mode)
	f.errors = errors
	f.setEncoding(encoding)
	if text, ok := py.AsStr(py.OrNone(newline)); ok {
		f.newline = &text
	}
	return f, nil
}

func openRaw(in *py.Interp, name py.Value, mode string) (*world.File, error) {
	kind := strings.Trim(strings.Replace(mode, "+", "", 1), "bt")
	flags, ok := map[string]int{
		"r": os.O_RDONLY,
		"w": os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
		"x": os.O_WRONLY | os.O_CREATE | os.O_EXCL,
		"a": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	}[kind]
	if !ok {
		return nil, py.ValueError.Errorf("invalid mode: '%s'", mode)
	}
	if strings.Contains(mode, "+") {
		flags = flags&^os.O_WRONLY | os.O_RDWR
	}
	if fd, ok := name.(py.Int); ok {
		return descriptorsOf(in).take(int(fd))
	}
	p, err := in.FSPath(name)
	if err != nil {
		return nil, err
	}
	f, err := openPath(in, p, flags, 0o666)
	if err == nil && kind == "a" && world.IsFile(p) {
		_, err = f.Seek(0, io.SeekEnd)
	}
	return f, err
}

func openPath(in *py.Interp, p string, flags, perm int) (*world.File, error) {
	var err error
	switch mode, statErr := world.Mode(p); {
	case p == os.DevNull:
	case flags != os.O_RDONLY:
		err = in.RequireEffects("opening " + p + " for writing")
	case statErr != nil || mode.IsRegular():
	case mode.IsDir():
		err = pathError("open", p, syscall.EISDIR)
	default: // A read from a pipe or a terminal could wait for ever.
		err = in.RequireEffects("opening the special file " + p)
	}
	if err != nil {
		return nil, err
	}
	return world.Open(p, flags, fs.FileMode(perm))
}

// descriptors are the files that a program holds by number. It can use no others.
type descriptors map[int]*world.File

func descriptorsOf(in *py.Interp) descriptors {
	d := py.State[descriptors](in)
	if *d == nil {
		*d = descriptors{}
	}
	return *d
}

func (d descriptors) add(f *world.File) py.Int {
	d[int(f.Fd())] = f
	return py.Int(f.Fd())
}

func (d descriptors) take(fd int) (*world.File, error) {
	f, ok := d[fd]
	if !ok {
		return nil, syscall.EBADF
	}
	delete(d, fd)
	return f, nil
}

func osOpen(c call) (py.Value, error) {
	p, flags, perm := py.Path(""), 0, 0o777
	if err := c.unpack("path", &p, "flags", &flags, "mode?", &perm); err != nil {
		return nil, err
	}
	f, err := openPath(c.in, string(p), flags, perm)
	if err != nil {
		return nil, err
	}
	return descriptorsOf(c.in).add(f), nil
}

var (
	osClose = unary("fd", func(c call, fd int) (py.Value, error) {
		f, err := descriptorsOf(c.in).take(fd)
		if err != nil {
			return nil, err
		}
		return nil, f.Close()
	})
	osWrite = binary("fd", "data", func(c call, fd int, data py.Value) (py.Value, error) {
		f, ok := descriptorsOf(c.in)[fd]
		if !ok {
			return nil, syscall.EBADF
		}
		return newFile(f, py.Int(fd), "wb").write(c.in, data)
	})
)

// stream writes to wherever a field of the interpreter points at the time.
type stream struct{ to *io.Writer }

func (s stream) Write(p []byte) (int, error) { return (*s.to).Write(p) }

func (stream) Read([]byte) (int, error) { return 0, io.EOF }

func standardStream(name string, to *io.Writer) *file { return newFile(stream{to}, py.Str(name), "w") }

// memory is the content of a StringIO or BytesIO. Positions count bytes.
type memory struct {
	data []byte
	pos  int
}

func (m *memory) Read(p []byte) (int, error) {
	if m.pos == len(m.data) {
		return 0, io.EOF
	}
	n := copy(p, m.data[m.pos:])
	m.pos += n
	return n, nil
}

func (m *memory) Write(p []byte) (int, error) {
	n := copy(m.data[m.pos:], p)
	m.data = append(m.data, p[n:]...)
	m.pos += len(p)
	return len(p), nil
}

func (m *memory) Seek(offset int64, whence int) (int64, error) {
	pos := int(offset) + map[int]int{io.SeekCurrent: m.pos, io.SeekEnd: len(m.data)}[whence]
	if pos < 0 || pos > len(m.data) {
		return 0, py.ValueError.Errorf("position %d is outside the data", pos)
	}
	m.pos = pos
	return int64(pos), nil
}

func (m *memory) Truncate(size int64) error {
	m.data = m.data[:min(max(int(size), 0), len(m.data))]
	m.pos = min(m.pos, len(m.data))
	return nil
}

func memoryMembers(class *py.Class, mode string) py.Members {
	return merge(py.Members{
		"__new__": constructor(class.Name, unary("initial_value?", func(c call, initial py.Value) (py.Value, error) {
			content := &memory{}
			f := newFile(content, py.None, mode)
			f.class, f.newline = class, new("\n")
			if py.IsNone(initial) {
				return f, nil
			}
			s, err := textOf(f.binary, initial)
			if err != nil {
				return nil, err
			}
			content.data = []byte(s)
			return f, c.in.Alloc(len(s), 1)
		})),
	}, methods[*file]{
		"getvalue": func(f *file, c call) (py.Value, error) {
			content, ok := f.raw.(*memory)
			if err := f.check(ok, "in memory"); err != nil {
				return nil, err
			}
			return textAs(f.binary, string(content.data)), c.in.Alloc(len(content.data), 1)
		},
	}.members())
}
