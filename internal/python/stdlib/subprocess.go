package stdlib

import (
	"bytes"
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
	"rcache/internal/python/world"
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

// options are the arguments of Popen.
type options struct {
	args    py.Value
	command world.Command // without its streams
	streams [3]py.Value
	text    bool
}

func readOptions(c call) (*options, error) {
	var env py.Value
	var shell, universal bool
	var program, dir py.Path
	var encoding string
	o := &options{}
	if err := c.effect("args", &o.args, "bufsize?", new(int), "executable?", &program,
		"stdin?", &o.streams[0], "stdout?", &o.streams[1],
		"stderr?", &o.streams[2], "*", nil, "close_fds?", new(bool), "shell?", &shell, "cwd?", &dir, "env?", &env,
		"universal_newlines?", &universal, "text?", &o.text, "encoding?", &encoding); err != nil {
		return nil, err
	}
	o.text = o.text || universal || encoding != ""
	argv, err := commandLine(c.in, o.args, shell)
	if err != nil {
		return nil, err
	}
	o.command = world.Command{Path: cmp.Or(string(program), argv[0]), Args: argv, Dir: string(dir)}
	return o, o.locate(c.in, env)
}

func startProcess(c call) (*process, error) {
	o, err := readOptions(c)
	if err != nil {
		return nil, err
	}
	p := &process{args: o.args, text: o.text, exited: make(chan struct{})}
	defer func() {
		for _, f := range p.theirs {
			f.Close()
		}
	}()
	if err := o.connect(c.in, p.pipe); err != nil {
		return nil, err
	}
	if p.cmd, err = world.Start(c.in.Context, o.command); err != nil {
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
func (o *options) locate(in *py.Interp, env py.Value) error {
	search := os.Getenv("PATH")
	o.command.Env = os.Environ()
	if !py.IsNone(env) {
		vars, err := toDict(in, py.Args{Pos: []py.Value{env}})
		if err != nil {
			return err
		}
		search, o.command.Env = "", []string{}
		for name, value := range vars.All() {
			pair, err := in.FSPaths([]py.Value{name, value})
			if err != nil {
				return err
			}
			if o.command.Env = append(o.command.Env, pair[0]+"="+pair[1]); pair[0] == "PATH" {
				search = pair[1]
			}
		}
	}
	if name := o.command.Path; !strings.Contains(name, "/") {
		if o.command.Path = Which(name, strings.Split(cmp.Or(search, "/bin:/usr/bin"), ":")); o.command.Path == "" {
			return pathError("exec", name, syscall.ENOENT)
		}
	}
	return nil
}

// connect gives the command its streams. pipe returns the child's end of one that is to be a PIPE.
func (o *options) connect(in *py.Interp, pipe func(i int) (io.ReadWriter, error)) (err error) {
	ends := [3]io.ReadWriter{os.Stdin, inherited(&in.Stdout), inherited(&in.Stderr)}
	for i, choice := range o.streams {
		ok := true
		switch {
		case py.IsNone(choice):
		case choice == py.Value(toPipe):
			if ends[i], err = pipe(i); err != nil {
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
	o.command.Stdin, o.command.Stdout, o.command.Stderr = ends[0], ends[1], ends[2]
	return nil
}

// pipe connects stream i of the child to us, and returns the child's end.
func (p *process) pipe(i int) (io.ReadWriter, error) {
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
	return py.Int(world.ExitOf(p.cmd.ProcessState).Code())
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
			outputs[i], err = printedValue(in, p.output[i+1], p.text)
		}
	}
	return outputs, err
}

// printedValue returns what a child wrote to a pipe, as a str or as bytes.
func printedValue(in *py.Interp, printed []byte, asText bool) (py.Value, error) {
	if !asText {
		return py.Bytes(printed), nil
	}
	return newFile(&memory{data: printed}, py.None, "r").read(in, -1, false)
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
	o, err := readOptions(c)
	if err != nil {
		return nil, err
	}
	if timeout != forever {
		o.command.Timeout = max(time.Duration(timeout*float64(time.Second)), time.Nanosecond)
	}
	exit, outputs, err := o.runToEnd(c.in, input)
	if err != nil {
		return nil, err
	}
	line := strings.Join(o.command.Args, " ")
	if exit.TimedOut {
		return nil, timeoutExpired.Errorf("%s timed out after %v seconds", line, timeout)
	}
	attrs := py.Members{"returncode": py.Int(exit.Code()), "stdout": outputs[0], "stderr": outputs[1]}
	if check && exit.Code() != 0 {
		message := fmt.Sprintf("Command '%s' returned non-zero exit status %d.", line, exit.Code())
		exc := calledProcessError.New(py.Str(message))
		for name, v := range merge(attrs, py.Members{"cmd": o.args, "output": outputs[0]}) {
			exc.Attrs.SetStr(name, v)
		}
		return nil, exc
	}
	return py.NewRecord(completedType, merge(attrs, py.Members{"args": o.args})), nil
}

// runToEnd gives the child its input, and returns what it wrote to each of the two outputs that is a PIPE.
func (o *options) runToEnd(in *py.Interp, input py.Value) (exit world.Exit, outputs py.Tuple, err error) {
	var text string
	if !py.IsNone(input) {
		if text, err = textOf(!o.text, input); err != nil {
			return exit, nil, err
		}
	}
	piped := [3]*bytes.Buffer{bytes.NewBufferString(text)}
	err = o.connect(in, func(i int) (io.ReadWriter, error) {
		piped[i] = cmp.Or(piped[i], new(bytes.Buffer))
		return piped[i], nil
	})
	if err != nil {
		return exit, nil, err
	}
	if exit, err = world.Run(in.Context, o.command); err != nil {
		return exit, nil, err
	}
	if err := in.Context.Err(); err != nil {
		return exit, nil, py.Interrupted.Errorf("%w", err)
	}
	outputs = py.Tuple{py.None, py.None}
	for i, printed := range piped[1:] {
		if printed != nil && err == nil {
			outputs[i], err = printedValue(in, printed.Bytes(), o.text)
		}
	}
	return exit, outputs, err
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
	o, err := readOptions(c.with(py.Str(command)).withKeywords(throughShell))
	if err != nil {
		return nil, err
	}
	exit, _, err := o.runToEnd(c.in, nil)
	return py.Int(exit.Status), err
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
