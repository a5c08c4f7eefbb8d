package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The tests model file systems with seccomp filters. A filter holds for all that its thread starts.

// A callRule gives the outcome of a system call.
// If mask is set, it applies only where an argument has one of those bits.
type callRule struct {
	call     uint32
	argument uint32
	mask     uint32
	outcome  uint32
}

// answers makes a call do nothing and return errno, which may be 0.
func answers(call uint32, errno unix.Errno) callRule {
	return callRule{call: call, outcome: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

var (
	// flockExcludesNobody is what two nodes see of each other on GPFS, or on Lustre with localflock.
	flockExcludesNobody = answers(unix.SYS_FLOCK, 0)
	// noExchange is how NFS, Lustre and GPFS refuse to swap two names.
	noExchange = callRule{unix.SYS_RENAMEAT2, 4, unix.RENAME_EXCHANGE, unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)}
)

// confine applies rules to this goroutine's thread, which ends with it. The first rule that fits a call counts.
func confine(flags uintptr, rules ...callRule) (listener int, err error) {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals  = unix.BPF_JMP | unix.BPF_JEQ
		hasBits = unix.BPF_JMP | unix.BPF_JSET
		ret     = unix.BPF_RET

		firstArgument = 16 // the offset in seccomp_data
	)
	var filter []unix.SockFilter
	for _, r := range rules {
		body := []unix.SockFilter{{Code: ret, K: r.outcome}}
		if r.mask != 0 {
			argument := unix.SockFilter{Code: load, K: firstArgument + 8*r.argument}
			body = []unix.SockFilter{argument, {Code: hasBits, K: r.mask, Jf: 1}, body[0]}
		}
		filter = append(filter, unix.SockFilter{Code: load})
		filter = append(filter, unix.SockFilter{Code: equals, K: r.call, Jf: uint8(len(body))})
		filter = append(filter, body...)
	}
	filter = append(filter, unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW})
	program := unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // the next call fails without it
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(program))
	if errno != 0 {
		return 0, fmt.Errorf("seccomp: %w", errno)
	}
	return int(fd), nil
}

// changingCalls are the system calls with which a Go program changes a file system.
func changingCalls() []callRule {
	const notify = unix.SECCOMP_RET_USER_NOTIF
	rules := []callRule{
		{unix.SYS_OPENAT, 2, unix.O_CREAT | unix.O_TRUNC, notify},
		{unix.SYS_WRITE, 2, ^uint32(8), notify}, // Go's runtime wakes itself with 8 bytes
	}
	calls := []uint32{
		unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_SYMLINKAT,
		unix.SYS_LINKAT, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWNAT,
		unix.SYS_UTIMENSAT, unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_SYNCFS,
	}
	for _, call := range calls {
		rules = append(rules, callRule{call: call, outcome: notify})
	}
	return rules
}

// A systemCall is the kernel's seccomp_notif.
type systemCall struct {
	id        uint64
	thread    uint32
	_         uint32 // flags
	number    int32
	_         uint32 // the architecture
	_         uint64 // the address of the instruction
	arguments [6]uint64
}

// A callAnswer is the kernel's seccomp_notif_resp.
type callAnswer struct {
	id    uint64
	_     int64 // the result
	errno int32
	flags uint32
}

// isOutput reports whether the call writes to something other than a file.
func (c *systemCall) isOutput() bool {
	if c.number != unix.SYS_WRITE {
		return false
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.arguments[0]))
	return !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/dev/")
}

// pretend is the answer that makes a call succeed and do nothing.
const pretend = ^unix.Errno(0)

// intercept runs cmd under rules, and asks decide before each call of it that would change
// a file system. That returns an error for the call to fail with, or 0 to let it go on.
func intercept(cmd *exec.Cmd, rules []callRule, decide func(systemCall) unix.Errno) error {
	ended, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(ended) }()
	var listener, starter int
	ready := make(chan error)
	result := make(chan error)
	go func() {
		var err error
		listener, err = confine(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, slices.Concat(rules, changingCalls())...)
		starter = unix.Gettid()
		ready <- err
		if err != nil {
			return
		}
		err = cmd.Run()
		_, _ = unix.Write(ended, binary.NativeEndian.AppendUint64(nil, 1))
		result <- err
	}()
	if err := <-ready; err != nil {
		return err
	}
	defer func() { _ = unix.Close(listener) }()
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(ended), Events: unix.POLLIN}}
		_, _ = unix.Poll(events, -1) // after a signal, there is no event
		if events[1].Revents != 0 {
			return <-result
		}
		var call systemCall
		if events[0].Revents&unix.POLLIN == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) != 0 {
			continue
		}
		answer := callAnswer{id: call.id}
		var errno unix.Errno
		if int(call.thread) != starter && !call.isOutput() {
			errno = decide(call)
		}
		if errno == 0 {
			answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else if errno != pretend {
			answer.errno = -int32(errno)
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer) // fails if the caller was killed
	}
}

func ioctl[T any](fd int, request uintptr, argument *T) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	return errno
}
