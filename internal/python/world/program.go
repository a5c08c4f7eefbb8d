package world

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// RunProgram names the calls that run a program. Their paths are the working folder and the program.
const RunProgram = "run"

// A Command is a program to run.
type Command struct {
	Path string   // of the program, with a slash
	Args []string // with the program's name first
	Env  []string
	Dir  string

	// A stream is a [*File], one of this process's own, nil for /dev/null, or anything else that reads or writes.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	ExtraFiles []*os.File    // become descriptors 3 and up
	Timeout    time.Duration // or 0
}

// An Exit tells how a program ended.
type Exit struct {
	Status   syscall.WaitStatus
	TimedOut bool
}

// Code is Python's returncode: the exit code, or minus the signal that ended the process.
func (e Exit) Code() int {
	if e.Status.Signaled() {
		return -int(e.Status.Signal())
	}
	return e.Status.ExitStatus()
}

func (e Exit) String() string {
	if e.Status.Signaled() {
		return "signal: " + e.Status.Signal().String()
	}
	return "exit status " + strconv.Itoa(e.Status.ExitStatus())
}

// ExitOf tells how a process ended.
func ExitOf(state *os.ProcessState) Exit { return Exit{Status: state.Sys().(syscall.WaitStatus)} }

// Run runs a program to its end. It fails only if the program cannot start.
func Run(ctx context.Context, c Command) (Exit, error) {
	input, err := c.takeInput()
	if err != nil {
		return Exit{}, err
	}
	call := c.call(input)
	var printed [2]bytes.Buffer
	performed := false
	answer, err := Do(call, func() ([]string, error) {
		performed = true
		exit, err := c.perform(ctx, &printed)
		timedOut := strconv.FormatBool(exit.TimedOut)
		return []string{numberText(exit.Status), timedOut, printed[0].String(), printed[1].String()}, err
	})
	if err != nil {
		return Exit{}, err
	}
	var fields [4]string
	copy(fields[:], answer)
	for i, to := range []io.Writer{c.Stdout, c.Stderr} {
		if isCapture(to) && !performed {
			if _, err := io.WriteString(to, fields[2+i]); err != nil {
				return Exit{}, err
			}
		}
	}
	return Exit{Status: syscall.WaitStatus(number(fields[0])), TimedOut: fields[1] == "true"}, nil
}

// takeInput returns what the program is to read, if that is not a file.
func (c *Command) takeInput() (string, error) {
	if !isCapture(c.Stdin) {
		return "", nil
	}
	input, err := io.ReadAll(c.Stdin)
	c.Stdin = bytes.NewReader(input)
	return string(input), err
}

// isCapture reports whether a stream lies in this process's memory.
func isCapture[Stream comparable](stream Stream) bool {
	switch any(stream).(type) {
	case nil, *File, *os.File:
		return false
	}
	return true
}

func (c *Command) call(input string) Call {
	program := c.Path
	if c.Dir != "" && !strings.HasPrefix(program, "/") {
		program = c.Dir + "/" + program
	}
	call := Call{
		Name:    RunProgram,
		Paths:   []string{c.Dir, program},
		Args:    slices.Clone(c.Args),
		Env:     c.Env,
		Changes: true,
		Quotes:  isCapture(c.Stdout) || isCapture(c.Stderr),
	}
	redirect(&call, "<", c.Stdin, input)
	redirect(&call, ">", c.Stdout, "")
	if c.Stderr != nil && c.Stderr == c.Stdout {
		call.Args = append(call.Args, Redirection+"2>&1")
	} else {
		redirect(&call, "2>", c.Stderr, "")
	}
	if c.Timeout > 0 {
		call.Args = append(call.Args, Redirection+"timeout "+c.Timeout.String())
	}
	return call
}

// Redirection starts the arguments of a call that tell of a program's streams. No real argument can hold it.
const Redirection = "\x00|"

// redirect adds to a call where one of its program's streams leads, unless that is the log.
func redirect[Stream comparable](call *Call, arrow string, stream Stream, input string) {
	switch stream := any(stream).(type) {
	case *os.File:
	case nil:
		call.Args = append(call.Args, Redirection+arrow+os.DevNull)
	case *File:
		call.Paths = append(call.Paths, stream.path)
		place := numberText(stream.opened) + " " + numberText(stream.offset())
		call.Args = append(call.Args, Redirection+arrow+"file "+place)
		stream.position = unknown
	default:
		call.Args = append(call.Args, Redirection+arrow+"text "+input)
	}
}

// perform copies to printed what it writes to the streams that are captured.
func (c *Command) perform(ctx context.Context, printed *[2]bytes.Buffer) (Exit, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	tee := func(to io.Writer, copied *bytes.Buffer) io.Writer {
		if isCapture(to) {
			return io.MultiWriter(to, copied)
		}
		return to
	}
	merged := c.Stderr == c.Stdout
	c.Stdout = tee(c.Stdout, &printed[0])
	c.Stderr = tee(c.Stderr, &printed[1])
	if merged {
		c.Stderr = c.Stdout
	}
	cmd := c.cmd(ctx)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Exit{}, err
	}
	exit := ExitOf(cmd.ProcessState)
	exit.TimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	return exit, nil
}

// Start starts a program that runs beside the caller. No journal can follow that.
func Start(ctx context.Context, c Command) (*exec.Cmd, error) {
	if err := Doubt("it runs a program in the background"); err != nil {
		return nil, err
	}
	cmd := c.cmd(ctx)
	cmd.WaitDelay = time.Second
	return cmd, cmd.Start()
}

func (c *Command) cmd(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path)
	cmd.Args = c.Args
	cmd.Env = append([]string{}, c.Env...) // nil would stand for this process's
	cmd.Dir = c.Dir
	cmd.ExtraFiles = c.ExtraFiles
	cmd.Stdin = c.Stdin
	cmd.Stdout = c.Stdout
	cmd.Stderr = c.Stderr
	// A program gets an open file itself, and not a pipe to it.
	if f, ok := c.Stdin.(*File); ok {
		cmd.Stdin = f.real
	}
	if f, ok := c.Stdout.(*File); ok {
		cmd.Stdout = f.real
	}
	if f, ok := c.Stderr.(*File); ok {
		cmd.Stderr = f.real
	}
	if c.Timeout > 0 {
		cmd.WaitDelay = time.Second
	}
	return cmd
}
