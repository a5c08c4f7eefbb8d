package stdlib

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	py "rcache/internal/python/interp"
)

// The special values for a stream of a child. An Executable takes the exported ones too.
const (
	toPipe   py.Int = -1
	ToStdout py.Int = -2
	ToNull   py.Int = -3
)

var (
	popenType          = py.NewType("subprocess.Popen")
	subprocessError    = py.NewType("subprocess.SubprocessError", py.ExceptionType)
	calledProcessError = py.NewType("subprocess.CalledProcessError", subprocessError)
	timeoutExpired     = py.NewType("subprocess.TimeoutExpired", subprocessError)
	completedType      = py.NewType("subprocess.CompletedProcess")
)

func init() { popenType.Define(popenMembers) }

func defineSubprocess(m module) {
	m.classes(popenType, subprocessError, calledProcessError, timeoutExpired, completedType)
	m.values(py.Members{"PIPE": toPipe, "STDOUT": ToStdout, "DEVNULL": ToNull})
	m.functions(functions{
		"run":          run,
		"call":         runFor("returncode"),
		"check_call":   runFor("returncode", py.KwArg{Name: "check", Value: py.True}),
		"check_output": checkOutput,
	})
}

// process is a Popen object.
type process struct {
	args py.Value
	cmd  *exec.Cmd
	text bool
	// pipes are our ends of the child's standard input, output and error, where asked for.
	pipes [3]*file
	// theirs are the child's ends, which we close once it has started.
	theirs []*os.File
	exited chan struct{}
	// drained is nil until communicate starts. Once it is closed, output holds what the pipes gave.
	drained chan struct{}
	output  [3][]byte
}

func (*process) Type() *py.Class { return popenType }

func startProcess(c call) (*process, error) {
	var streams [3]py.Value
	var env py.Value
	var shell, universal bool
	var program, dir py.Path
	var encoding string
	p := &process{exited: make(chan struct{})}
	if err := c.effect("args", &p.args, "bufsize?", new(int), "executable?", &program,
		"stdin?", &streams[0], "stdout?", &streams[1],
		"stderr?", &streams[2], "*", nil, "close_fds?", new(bool), "shell?", &shell, "cwd?", &dir, "env?", &env,
		"universal_newlines?", &universal, "text?", &p.text, "encoding?", &encoding); err != nil {
		return nil, err
	}
	p.text = p.text || universal || encoding != ""
	argv, err := commandLine(c.in, p.args, shell)
	if err != nil {
		return nil, err
	}
	p.cmd = &exec.Cmd{Path: cmp.Or(string(program), argv[0]), Args: argv, Dir: string(dir), WaitDelay: time.Second}
	if err := p.locate(c.in, env); err != nil {
		return nil, err
	}
	defer func() {
		for _, f := range p.theirs {
			f.Close()
		}
	}()
	if err := p.connect(c.in, streams); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // The outcome is in ProcessState.
		close(p.exited)
	}()
	return p, nil
}

func commandLine(in *py.Interp, args py.Value, shell bool) ([]string, error) {
	items, isList := py.AsItems(args)
	if !isList {
		items = []py.Value{args}
	}
	argv, err := in.FSPaths(items)
	if err == nil && len(argv) == 0 {
		err = py.IndexError.Errorf("the command is empty")
	}
	if shell {
		argv = append([]string{"/bin/sh", "-c"}, argv...)
	}
	return argv, err
}

// locate sets the child's environment, and finds the program on the PATH of that.
func (p *process) locate(in *py.Interp, env py.Value) error {
	search := os.Getenv("PATH")
	if !py.IsNone(env) {
		vars, err := toDict(in, py.Args{Pos: []py.Value{env}})
		if err != nil {
			return err
		}
		search, p.cmd.Env = "", []string{}
		for name, value := range vars.All() {
			pair, err := in.FSPaths([]py.Value{name, value})
			if err != nil {
				return err
			}
			if p.cmd.Env = append(p.cmd.Env, pair[0]+"="+pair[1]); pair[0] == "PATH" {
				search = pair[1]
			}
		}
	}
	if name := p.cmd.Path; !strings.Contains(name, "/") {
		if p.cmd.Path = Which(name, strings.Split(cmp.Or(search, "/bin:/usr/bin"), ":")); p.cmd.Path == "" {
			return pathError("exec", name, syscall.ENOENT)
		}
	}
	return nil
}

func (p *process) connect(in *py.Interp, choices [3]py.Value) (err error) {
	ends := [3]io.ReadWriter{os.Stdin, inherited(&in.Stdout), inherited(&in.Stderr)}
	for i, choice := range choices {
		ok := true
		switch {
		case py.IsNone(choice):
		case choice == py.Value(toPipe):
			if ends[i], err = p.pipe(i); err != nil {
				return err
			}
		case choice == py.Value(ToStdout):
			ends[i] = ends[1]
		case choice == py.Value(ToNull):
			ends[i] = nil
		default:
			ends[i], ok = Stream(choice)
		}
		if !ok {
			return py.TypeError.Errorf("a stream of a process must be an open file, PIPE, STDOUT or DEVNULL")
		}
	}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = ends[0], ends[1], ends[2]
	return nil
}

// pipe connects stream i of the child to us, and returns the child's end.
func (p *process) pipe(i int) (*os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	mode := "r"
	if i == 0 {
		ours, theirs, mode = theirs, ours, "w"
	}
	if !p.text {
		mode += "b"
	}
	p.pipes[i], p.theirs = newFile(ours, py.None, mode), append(p.theirs, theirs)
	return theirs, nil
}

// status is None while the process runs.
func (p *process) status() py.Value {
	select {
	case <-p.exited:
	default:
		return py.None
	}
	return py.Int(ExitStatus(p.cmd.ProcessState))
}

// ExitStatus is a returncode: the exit code, or minus the signal that ended the process.
func ExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return state.ExitCode()
}

// forever is the timeout of a call that gives none.
const forever = math.MaxFloat64

// await waits for done, for up to timeout seconds.
func (p *process) await(in *py.Interp, done <-chan struct{}, timeout float64) error {
	select {
	case <-done:
		return nil
	default:
	}
	var late <-chan time.Time
	if timeout != forever {
		late = time.After(time.Duration(timeout * float64(time.Second)))
	}
	select {
	case <-done:
		return nil
	case <-late:
		return timeoutExpired.Errorf("%s timed out after %v seconds", p.cmd, timeout)
	case <-in.Context.Done():
		return py.Interrupted.Errorf("%w", in.Context.Err())
	}
}

// drain feeds and empties the pipes together, so that none can block another.
func (p *process) drain(input []byte) {
	var transfers sync.WaitGroup
	for i, f := range p.pipes {
		if f != nil && !f.closed {
			f.closed = true
			transfers.Go(func() { p.output[i] = exchange(f, input) })
		}
	}
	p.drained = make(chan struct{})
	go func() {
		transfers.Wait()
		<-p.exited
		close(p.drained)
	}()
}

// communicate may be called again after a timeout, and loses no output.
func (p *process) communicate(in *py.Interp, input py.Value, timeout float64) (_ py.Tuple, err error) {
	var text string
	if !py.IsNone(input) {
		if text, err = textOf(!p.text, input); err != nil {
			return nil, err
		}
	}
	if p.drained == nil {
		p.drain([]byte(text))
	}
	if err := p.await(in, p.drained, timeout); err != nil {
		return nil, err
	}
	outputs := py.Tuple{py.None, py.None}
	for i, f := range p.pipes[1:] {
		if f != nil && err == nil {
			outputs[i], err = newFile(&memory{data: p.output[i+1]}, py.None, f.mode).read(in, -1, false)
		}
	}
	return outputs, err
}

// exchange writes input to a pipe, or reads all that it holds, and closes it.
// An error means only that the child has closed its end.
func exchange(f *file, input []byte) (output []byte) {
	defer f.raw.(io.Closer).Close()
	if f.writable() {
		_, _ = f.raw.Write(input)
	} else {
		output, _ = io.ReadAll(f.buffered())
	}
	return output
}

func (p *process) signal(sig syscall.Signal) error {
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (p *process) wait(c call) (py.Value, error) {
	timeout := forever
	if err := c.unpack("timeout?", &timeout); err != nil {
		return nil, err
	}
	err := p.await(c.in, p.exited, timeout)
	return p.status(), err
}

func popenMembers() py.Members {
	attrs := getters[*process]{
		"args":       func(p *process) py.Value { return p.args },
		"pid":        func(p *process) py.Value { return py.Int(p.cmd.Process.Pid) },
		"returncode": (*process).status,
	}
	for i, name := range []string{"stdin", "stdout", "stderr"} {
		attrs[name] = func(p *process) py.Value {
			if p.pipes[i] == nil {
				return py.None
			}
			return p.pipes[i]
		}
	}
	return merge(attrs.members(), lacking("Popen", "send_signal"), py.Members{
		"__new__": constructor("subprocess.Popen", func(c call) (py.Value, error) { return startProcess(c) }),
	}, methods[*process]{
		"poll":      func(p *process, _ call) (py.Value, error) { return p.status(), nil },
		"wait":      (*process).wait,
		"kill":      func(p *process, _ call) (py.Value, error) { return nil, p.signal(syscall.SIGKILL) },
		"terminate": func(p *process, _ call) (py.Value, error) { return nil, p.signal(syscall.SIGTERM) },
		"communicate": func(p *process, c call) (py.Value, error) {
			input, timeout := py.Value(nil), forever
			if err := c.unpack("input?", &input, "timeout?", &timeout); err != nil {
				return nil, err
			}
			return p.communicate(c.in, input, timeout)
		},
		"__enter__": func(p *process, _ call) (py.Value, error) { return p, nil },
		"__exit__": func(p *process, c call) (_ py.Value, err error) {
			// Whatever fails, every pipe is closed and the process is waited for.
			for _, f := range p.pipes {
				if f == nil {
					continue
				}
				if closeErr := f.close(); err == nil {
					err = closeErr
				}
			}
			waitErr := p.await(c.in, p.exited, forever)
			if err != nil {
				return nil, err
			}
			return nil, waitErr
		},
	}.members())
}

// withKeywords returns the call with more keyword arguments.
func (c call) withKeywords(more ...py.KwArg) call {
	c.Kw = append(c.Kw[:len(c.Kw):len(c.Kw)], more...)
	return c
}

func run(c call) (py.Value, error) {
	var input py.Value
	var check, capture bool
	timeout := forever
	own, c := c.divide(nil, "input", "check", "capture_output", "timeout")
	err := own.unpack("input?", &input, "check?", &check, "capture_output?", &capture, "timeout?", &timeout)
	if err != nil {
		return nil, err
	}
	if capture {
		c = c.withKeywords(py.KwArg{Name: "stdout", Value: toPipe}, py.KwArg{Name: "stderr", Value: toPipe})
	}
	if !py.IsNone(input) {
		c = c.withKeywords(py.KwArg{Name: "stdin", Value: toPipe})
	}
	p, err := startProcess(c)
	if err != nil {
		return nil, err
	}
	outputs, err := p.communicate(c.in, input, timeout)
	if err != nil {
		if err := p.signal(syscall.SIGKILL); err != nil {
			return nil, err
		}
		return nil, err
	}
	attrs := py.Members{"returncode": p.status(), "stdout": outputs[0], "stderr": outputs[1]}
	if check && p.status() != py.Value(py.Int(0)) {
		message := fmt.Sprintf("Command '%s' returned non-zero exit status %d.", p.cmd, p.status())
		exc := calledProcessError.New(py.Str(message))
		for name, v := range merge(attrs, py.Members{"cmd": p.args, "output": outputs[0]}) {
			exc.Attrs.SetStr(name, v)
		}
		return nil, exc
	}
	return py.NewRecord(completedType, merge(attrs, py.Members{"args": p.args})), nil
}

// runFor makes a function that is run with fixed options, and returns one attribute of the result.
func runFor(attribute string, options ...py.KwArg) function {
	return func(c call) (py.Value, error) {
		result, err := run(c.withKeywords(options...))
		if err != nil {
			return nil, err
		}
		return c.in.GetAttr(result, attribute)
	}
}

var checkOutput = runFor("stdout", py.KwArg{Name: "check", Value: py.True}, py.KwArg{Name: "stdout", Value: toPipe})

var throughShell = py.KwArg{Name: "shell", Value: py.True}

// system is os.system, which returns the raw status of wait(2).
func system(c call, command string) (py.Value, error) {
	p, err := startProcess(c.with(py.Str(command)).withKeywords(throughShell))
	if err == nil {
		err = p.await(c.in, p.exited, forever)
	}
	if err != nil {
		return nil, err
	}
	return py.Int(p.cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// popen is os.popen, for reading.
func popen(c call, command string) (py.Value, error) {
	piped := py.KwArg{Name: "stdout", Value: toPipe}
	asText := py.KwArg{Name: "text", Value: py.True}
	p, err := startProcess(c.with(py.Str(command)).withKeywords(throughShell, piped, asText))
	if err != nil {
		return nil, err
	}
	p.pipes[1].afterClose = func() error { return p.await(c.in, p.exited, forever) }
	return p.pipes[1], nil
}

// confstr asks getconf, since a static program has no C library to ask.
func confstr(c call, name string) (py.Value, error) {
	out, err := checkOutput(c.with(py.StrTuple("getconf", strings.TrimPrefix(name, "CS_"))))
	text, _ := out.(py.Bytes)
	return py.Str(strings.TrimSpace(string(text))), err
}
