// Package progress shows running tasks and messages: bars on a terminal, plain
// lines anywhere else. It uses no colour, so NO_COLOR holds by itself.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"rcache/internal/text/redact"
)

const (
	// A task gets a bar once it has run this long, so quick ones cost nothing.
	barDelay = 200 * time.Millisecond
	// Off a terminal, a long task writes a line this often.
	lineInterval = 30 * time.Second
)

// A Reporter is safe for concurrent use. A nil Reporter shows nothing.
type Reporter struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	tasks map[*Task]struct{}
	bars  *mpb.Progress // nil while no bar is shown
	shown int
}

// New returns a reporter that writes to out, which is usually standard error.
func New(out io.Writer) *Reporter {
	f, ok := out.(*os.File)
	terminal := ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
	return &Reporter{out: out, terminal: terminal, tasks: map[*Task]struct{}{}}
}

// Printf writes a message on a line of its own, above any bars.
func (r *Reporter) Printf(format string, args ...any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.print(redact.Text(fmt.Sprintf(format, args...)))
}

func (r *Reporter) print(message string) {
	out := r.out
	if r.bars != nil {
		out = r.bars
	}
	fmt.Fprintln(out, strings.TrimSuffix(message, "\n"))
}

// Close ends the tasks that still run and clears their bars.
func (r *Reporter) Close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for t := range r.tasks {
		r.end(t)
	}
}

// A Task is one piece of running work. A nil Task shows nothing.
type Task struct {
	reporter    *Reporter
	name        string
	started     time.Time
	done, total atomic.Int64

	timer *time.Timer // guarded, like bar, by reporter.mu
	bar   *mpb.Bar
}

// Start begins a task of total bytes, or 0 if that is unknown or it moves none.
// A task shows only while it runs long; say what came of it with Printf.
func (r *Reporter) Start(name string, total int64) *Task {
	if r == nil {
		return nil
	}
	t := &Task{reporter: r, name: name, started: time.Now()}
	t.total.Store(total)
	delay := lineInterval
	if r.terminal {
		delay = barDelay
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[t] = struct{}{}
	t.timer = time.AfterFunc(delay, func() { r.show(t) })
	return t
}

func (r *Reporter) show(t *Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, running := r.tasks[t]; !running {
		return
	}
	if !r.terminal {
		r.print(t.name + ": " + t.status())
		t.timer.Reset(lineInterval)
		return
	}
	if r.bars == nil {
		r.bars = mpb.New(mpb.WithOutput(r.out), mpb.WithWidth(30), mpb.WithAutoRefresh())
	}
	r.shown++
	t.bar = r.bars.New(0, t,
		mpb.PrependDecorators(decor.Name(t.name, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return t.status() })))
}

// Build returns the task's bar for mpb. It draws from the task's own counters,
// so that counting takes no lock.
func (t *Task) Build() mpb.BarFiller {
	bar, spinner := mpb.BarStyle().Build(), mpb.SpinnerStyle().PositionLeft().Build()
	return mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
		s.Current, s.Total = t.done.Load(), t.total.Load()
		if s.Total <= 0 {
			return spinner.Fill(w, s)
		}
		return bar.Fill(w, s)
	})
}

func (t *Task) status() string {
	elapsed := time.Since(t.started).Round(time.Second).String()
	done, total := t.done.Load(), t.total.Load()
	switch {
	case total > 0:
		return fmt.Sprintf("%s of %s, %s", humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)), elapsed)
	case done > 0:
		return humanize.IBytes(uint64(done)) + ", " + elapsed
	}
	return elapsed
}

// Add counts n more bytes.
func (t *Task) Add(n int64) {
	if t != nil {
		t.done.Add(n)
	}
}

// Set replaces both counts.
func (t *Task) Set(done, total int64) {
	if t != nil {
		t.done.Store(done)
		t.total.Store(total)
	}
}

// Done ends the task, well or badly. Further calls do nothing.
func (t *Task) Done() {
	if t == nil {
		return
	}
	t.reporter.mu.Lock()
	defer t.reporter.mu.Unlock()
	t.reporter.end(t)
}

func (r *Reporter) end(t *Task) {
	delete(r.tasks, t)
	t.timer.Stop()
	if t.bar == nil {
		return
	}
	t.bar.Abort(true)
	t.bar = nil
	if r.shown--; r.shown == 0 {
		r.bars.Wait()
		r.bars = nil
	}
}

// Warn shows a fault that did not stop the work. It suits the Warn fields of the library.
func (r *Reporter) Warn(fault error) { r.Warnf("%v", fault) }

// Warnf is [Reporter.Warn] for a message that is put together on the spot.
func (r *Reporter) Warnf(format string, args ...any) { r.Printf("warning: "+format, args...) }

// Notef shows something that is no fault, but that the user may not expect.
func (r *Reporter) Notef(format string, args ...any) { r.Printf("note: "+format, args...) }
