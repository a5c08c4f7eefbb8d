package stdlib

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	py "rcache/internal/python/interp"
)

// impatient reads from a pipe what is there, and reports the end if nothing is.
type impatient struct{ *os.File }

func (f impatient) Read(p []byte) (int, error) {
	if err := f.SetReadDeadline(time.Now().Add(10 * time.Millisecond)); err != nil {
		return 0, err
	}
	n, err := f.File.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// defineFcntl provides what it takes to read a child's output without waiting.
func defineFcntl(m module) {
	m.ints(map[string]int{"F_GETFL": syscall.F_GETFL, "F_SETFL": syscall.F_SETFL})
	m.functions(functions{"fcntl": func(c call) (py.Value, error) {
		var v py.Value
		var command, flags int
		if err := c.effect("fd", &v, "cmd", &command, "arg?", &flags); err != nil {
			return nil, err
		}
		raw, _ := Stream(v)
		pipe, ok := raw.(*os.File)
		switch {
		case ok && command == syscall.F_GETFL:
		case ok && command == syscall.F_SETFL && flags == syscall.O_NONBLOCK && v.(*file).ahead == nil:
			v.(*file).raw = impatient{pipe}
		default:
			return nil, notProvided("fcntl.fcntl, except to set O_NONBLOCK on a pipe that has not been read")
		}
		return py.Int(0), nil
	}})
}
