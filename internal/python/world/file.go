package world

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// largestQuote is the size of the largest open file whose content a journal is given.
const largestQuote = 4 << 20

var errNotQuoted = errors.New("the file is too large, or is no regular file")

// A File is an open file.
//
// A journal sees its whole content when it is read, and not the pieces, which could cut a prefix in two.
// Where a journal answers in place of the file, reads are served from that content.
type File struct {
	real     *os.File // nil if the journal answered in place of opening it
	name     string
	path     string // absolute
	opened   int    // after how many changes; with the path, that tells it from other files
	writable bool
	number   uintptr

	content  *strings.Reader
	quotedAt int   // after how many changes content was true
	position int64 // in content, or unknown
}

// unknown is the position of a file that has been written to, as the length of a prefix may differ.
const unknown = -1

// Open is open(2).
func Open(path string, flags int, perm fs.FileMode) (*File, error) {
	f := &File{name: path, writable: flags != os.O_RDONLY}
	call := On("open", path, numberText(flags), perm.String())
	call.Changes = f.writable
	_, err := Do(call, func() (_ []string, err error) {
		f.real, err = os.OpenFile(path, flags, perm)
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	if flags&os.O_APPEND != 0 {
		f.position = unknown
	}
	return f, f.identify()
}

// CreateTemp opens a new file in parent. Its name is the pattern, with random digits for the last star.
func CreateTemp(parent, pattern string) (*File, error) {
	f := &File{writable: true}
	call := On("mkstemp", parent, parent, pattern)
	call.Changes = true
	name, err := Text(call, func() (_ string, err error) {
		if f.real, err = os.CreateTemp(parent, pattern); err != nil {
			return "", err
		}
		return f.real.Name(), nil
	})
	if err != nil {
		return nil, err
	}
	f.name = name
	return f, f.identify()
}

// identify notes what a journal needs to know of a file that has just been opened.
func (f *File) identify() (err error) {
	if process.journal == nil {
		return nil
	}
	const firstNumber = 1 << 30
	process.files++
	f.number = firstNumber + process.files
	f.opened = process.changes
	f.path, err = Anchored(f.name)
	return err
}

func (f *File) call(name string, args ...string) Call {
	return On(name, f.path, append(args, numberText(f.opened))...)
}

// Name returns the path with which the file was opened.
func (f *File) Name() string { return f.name }

// Fd returns the file's number. One that is not really open has a number that no real one has.
func (f *File) Fd() uintptr {
	if f.real == nil {
		return f.number
	}
	return f.real.Fd()
}

// quote shows the journal the content of the file, once after each change.
func (f *File) quote() error {
	if process.journal == nil || f.content != nil && f.quotedAt == process.changes {
		return nil
	}
	call := f.call("read")
	call.Quotes = true
	content, err := Text(call, f.readAll)
	f.content = strings.NewReader(content)
	f.quotedAt = process.changes
	if f.real != nil {
		return nil // the file itself answers
	}
	return err
}

func (f *File) readAll() (string, error) {
	info, err := f.real.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestQuote {
		return "", errNotQuoted
	}
	content, err := io.ReadAll(io.NewSectionReader(f.real, 0, info.Size()))
	return string(content), err
}

func (f *File) Read(p []byte) (int, error) {
	if f.writable && process.journal != nil {
		// This moves the place of the next write.
		if err := Change(f.call("advance"), func() error { return nil }); err != nil {
			return 0, err
		}
		if f.quotedAt == process.changes-1 {
			f.quotedAt = process.changes // it leaves the content as it is
		}
	}
	if err := f.quote(); err != nil {
		return 0, err
	}
	if f.real != nil {
		return f.real.Read(p)
	}
	if f.position == unknown {
		return 0, Doubt("it reads on in a file that has been written to")
	}
	n, err := f.content.ReadAt(p, f.position)
	f.position += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *File) Write(p []byte) (int, error) {
	f.position = unknown
	err := Change(f.call(Write, string(p)), func() error {
		_, err := f.real.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// Seek implements io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if f.writable {
		return f.seekToWrite(offset, whence)
	}
	if err := f.quote(); err != nil {
		return 0, err
	}
	if f.real != nil {
		return f.real.Seek(offset, whence)
	}
	if f.position == unknown && whence == io.SeekCurrent {
		return 0, Doubt("it moves on in a file that a program has read")
	}
	if _, err := f.content.Seek(max(f.position, 0), io.SeekStart); err != nil {
		return 0, err
	}
	position, err := f.content.Seek(offset, whence)
	f.position = position
	return position, err
}

func (f *File) seekToWrite(offset int64, whence int) (int64, error) {
	call := f.call("seek", numberText(offset), numberText(whence))
	call.Changes = true
	position, err := Text(call, func() (string, error) {
		position, err := f.real.Seek(offset, whence)
		return numberText(position), err
	})
	f.position = unknown
	if whence == io.SeekStart && err == nil {
		f.position = offset
	}
	return number(position), err
}

// Truncate changes the size of the file.
func (f *File) Truncate(size int64) error {
	return Change(f.call("truncate", numberText(size)), func() error { return f.real.Truncate(size) })
}

// Close implements io.Closer.
func (f *File) Close() error {
	if f.real == nil {
		return nil
	}
	return f.real.Close()
}

// offset returns the position at which a program would take the file over.
func (f *File) offset() int64 {
	switch {
	case f.writable:
		return 0 // each move has been a change
	case f.real == nil:
		return f.position
	}
	position, _ := f.real.Seek(0, io.SeekCurrent) // a device has none
	return position
}
