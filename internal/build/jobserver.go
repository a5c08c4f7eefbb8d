package build

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A jobserver shares a number of jobs between packages and the make programs
// inside them, by GNU make's protocol: a job holds a byte from a pipe, and one
// job needs none. That one keeps builds going even if a killed make loses bytes.
type jobserver struct {
	path  string
	pipe  *os.File
	first chan struct{} // holds the job that needs no byte
	turn  sync.Mutex    // one package waits on the pipe at a time
}

func newJobserver(jobs int) (*jobserver, error) {
	const pipeCapacity = 4096 // the least that Linux gives
	dir, err := os.MkdirTemp("", "rcache-jobs-")
	if err != nil {
		return nil, err
	}
	j := &jobserver{path: filepath.Join(dir, "fifo"), first: make(chan struct{}, 1)}
	j.first <- struct{}{}
	if err = unix.Mkfifo(j.path, 0o600); err == nil {
		j.pipe, err = os.OpenFile(j.path, os.O_RDWR, 0)
	}
	if err == nil {
		_, err = j.pipe.Write(bytes.Repeat([]byte("+"), min(jobs-1, pipeCapacity)))
	}
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *jobserver) close() {
	_ = j.pipe.Close()
	_ = os.RemoveAll(filepath.Dir(j.path))
}

// acquire waits for one job.
func (j *jobserver) acquire(ctx context.Context) (release func(), err error) {
	j.turn.Lock()
	defer j.turn.Unlock()
	token := make([]byte, 1)
	for ctx.Err() == nil {
		select {
		case <-j.first:
			return func() { j.first <- struct{}{} }, nil
		default:
		}
		if err := j.pipe.SetReadDeadline(time.Now().Add(10 * time.Millisecond)); err != nil {
			return nil, err
		}
		if _, err := j.pipe.Read(token); err == nil {
			return func() { _, _ = j.pipe.Write(token) }, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}
