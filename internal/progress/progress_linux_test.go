package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestLogGetsPlainLinesFromLongTasksOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := New(&log)
		r.Start("quick", 10).Done()
		r.Printf("fetched %s", "quick")
		slow := r.Start("slow", 4096)
		slow.Add(1024)
		time.Sleep(lineInterval + time.Second)
		r.Close()
		time.Sleep(2 * lineInterval)
		if want := "fetched quick\nslow: 1.0 KiB of 4.0 KiB, 30s\n"; log.String() != want {
			t.Errorf("got %q, want %q", &log, want)
		}
	})
}

func openTerminal(t *testing.T) (screen, tty *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0) // opening the other end reports a failure
	_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100})
	number, _ := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	return screen, tty
}

func TestTerminalGetsBarsAndLosesNoMessage(t *testing.T) {
	t.Setenv("TERM", "xterm")
	screen, tty := openTerminal(t)
	r := New(tty)
	var tasks []*Task
	for i := range 4 {
		tasks = append(tasks, r.Start(fmt.Sprint("task", i), 0))
		tasks[i].Set(1024, int64(i)*2048)
	}
	var shown strings.Builder
	for !strings.Contains(shown.String(), "1.0 KiB of 6.0 KiB") {
		if _, err := io.CopyN(&shown, screen, 1); err != nil {
			t.Fatal(err)
		}
	}
	go func() {
		var group sync.WaitGroup
		for i, task := range tasks {
			group.Go(func() {
				r.Printf("before %d", i)
				task.Done()
				r.Printf("after %d", i)
			})
		}
		group.Wait()
		tty.Close()
	}()
	_, _ = io.Copy(&shown, screen) // ends in an error when the other end closes
	for i := range tasks {
		for _, message := range []string{"before", "after"} {
			if strings.Count(shown.String(), fmt.Sprintf("%s %d\r\n", message, i)) != 1 {
				t.Errorf("%s %d was not shown once in %q", message, i, &shown)
			}
		}
	}
}
