package buildapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
)

// An invocation is one call of an Executable.
type invocation struct {
	in   *interp.Interp
	exe  *interp.Instance
	argv []string
	env  runenv.Env

	input, output, errorOutput interp.Value
	failOnError                bool
	acceptedStatuses           []string
	timeout                    float64 // seconds

	extraFiles []*os.File // become descriptors 3 and up
	opened     []*world.File
	captured   []*bytes.Buffer
}

func newInvocation(in *interp.Interp, exe *interp.Instance, a interp.Args) (*invocation, error) {
	if err := in.RequireEffects("running a program"); err != nil {
		return nil, err
	}
	c := &invocation{
		in: in, exe: exe, failOnError: true,
		input: interp.None, output: interp.None, errorOutput: interp.None,
	}
	var (
		args                  []interp.Value
		env                   interp.Value = interp.None
		extra, accepted, dump interp.Value
		ignoreQuotes          bool // silences a warning that rcache does not give
	)
	err := in.Unpack("Executable", a, "*args", &args, "fail_on_error?", &c.failOnError, "ignore_errors?", &accepted,
		"ignore_quotes?", &ignoreQuotes, "timeout?", &c.timeout, "env?", &env, "extra_env?", &extra,
		"input?", &c.input, "output?", &c.output, "error?", &c.errorOutput, "_dump_env?", &dump)
	if err != nil {
		return nil, err
	}
	if _, single := interp.AsInt(accepted); single {
		accepted = interp.Tuple{accepted}
	}
	if c.acceptedStatuses, err = Texts(in, accepted); err != nil {
		return nil, err
	}
	if c.argv, err = commandOf(in, exe); err != nil {
		return nil, err
	}
	words, err := in.FSPaths(args)
	if err != nil {
		return nil, err
	}
	c.argv = append(c.argv, words...)
	if c.env, err = environFor(in, exe.Attrs.GetStr("_default_env"), env, extra); err != nil {
		return nil, err
	}
	if !interp.IsNone(dump) {
		err = fillMapping(in, dump, c.env)
	}
	return c, err
}

// run returns what the program printed to the streams that were captured, or None.
func (c *invocation) run() (interp.Value, error) {
	defer func() {
		for _, f := range c.opened {
			_ = f.Close() // only the program wrote to it
		}
	}()
	cmd, err := c.command()
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintln(c.in.Stderr, "==>", stdlib.ShellJoin(c.argv))
	exit, err := world.Run(c.in.Context, *cmd)
	if err != nil {
		return nil, raise(c.in, "ProcessError", "cannot run %s: %v", c.argv[0], cmp.Or(errors.Unwrap(err), err))
	}
	status := exit.Code()
	c.exe.Attrs.SetStr("returncode", interp.Int(status))
	printed := ""
	for _, buffer := range c.captured {
		printed += buffer.String()
	}
	switch {
	case status != 0 && c.failOnError && !slices.Contains(c.acceptedStatuses, strconv.Itoa(status)):
		_, _ = io.WriteString(c.in.Stderr, printed)
		return nil, c.failure(exit)
	case c.captured == nil:
		return interp.None, nil
	default:
		return interp.Str(printed), nil
	}
}

func (c *invocation) failure(exit world.Exit) error {
	name := filepath.Base(c.argv[0])
	if exit.TimedOut {
		return raise(c.in, "ProcessError", "%s did not end within %g seconds", name, c.timeout)
	}
	return raise(c.in, "ProcessError", "%s failed with %s", name, exit)
}

func (c *invocation) command() (*world.Command, error) {
	program := c.argv[0]
	if !strings.Contains(program, "/") {
		if program = search(program, cmp.Or(c.env["PATH"], "/bin:/usr/bin")); program == "" {
			return nil, raise(c.in, "ProcessError", notOnPath, c.argv[0])
		}
	}
	cmd := &world.Command{Path: program, Args: c.argv, Env: c.env.List(), ExtraFiles: c.extraFiles}
	cmd.Timeout = max(time.Duration(c.timeout*float64(time.Second)), 0)
	var err error
	if c.input != interp.None {
		if cmd.Stdin, err = c.file(c.input, os.O_RDONLY); err != nil {
			return nil, err
		}
	}
	if cmd.Stdout, err = c.sink(c.output, c.in.Stdout); err != nil {
		return nil, err
	}
	// Two opens of one file would overwrite each other.
	name, isName := interp.AsStr(c.output)
	sameFile := isName && interp.Unwrap(c.errorOutput) == interp.Str(name)
	if sameFile || c.errorOutput == stdlib.ToStdout {
		cmd.Stderr = cmd.Stdout
		return cmd, nil
	}
	cmd.Stderr, err = c.sink(c.errorOutput, c.in.Stderr)
	return cmd, err
}

// sink reads an output= or error= argument: None for the log, str to capture, str.split for both, or a file.
func (c *invocation) sink(v interp.Value, log io.Writer) (io.Writer, error) {
	capture := func() *bytes.Buffer {
		c.captured = append(c.captured, new(bytes.Buffer))
		return c.captured[len(c.captured)-1]
	}
	switch {
	case v == interp.None:
		return log, nil
	case interp.Is(v, interp.StrType):
		return capture(), nil
	case interp.Is(v, interp.StrType.Lookup("split")):
		return io.MultiWriter(capture(), log), nil
	default:
		return c.file(v, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
}

// file takes a Python file object, or opens a path or subprocess.DEVNULL.
func (c *invocation) file(v interp.Value, flags int) (io.ReadWriter, error) {
	if v == stdlib.ToNull {
		v = interp.Str(os.DevNull)
	}
	if stream, ok := stdlib.Stream(v); ok {
		return stream, nil
	}
	path, err := c.in.FSPath(v)
	if err != nil {
		return nil, err
	}
	f, err := world.Open(path, flags, 0o666)
	if err == nil {
		c.opened = append(c.opened, f)
	}
	return f, err
}
