package wrapper

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Padding tells the wrapper of the padded root that a package is built under, so that it can keep
// the root's length from changing what the compilers make.
type Padding struct {
	Root   string `json:"root,omitempty"`
	Filler string `json:"filler,omitempty"` // what the root repeats

	// Short says that compilers may split a path under this root into pieces, as they do up to 256 bytes.
	Short bool `json:"short,omitempty"`

	// Alarm, if set, is a file to create when Fortran code holds the root. The compile then fails,
	// so that the build can start again under a shorter one.
	Alarm string `json:"alarm,omitempty"`
}

const (
	rootVariable   = "RCACHE_PADDED_ROOT"
	fillerVariable = "RCACHE_PADDING"
	shortVariable  = "RCACHE_PADDING_SHORT"
	alarmVariable  = "RCACHE_PADDING_ALARM"
)

// Variables returns the environment through which the wrapper learns of the padding.
func (p Padding) Variables() map[string]string {
	if p.Root == "" {
		return nil
	}
	variables := map[string]string{rootVariable: p.Root, fillerVariable: p.Filler}
	if p.Short {
		variables[shortVariable] = "1"
	}
	if p.Alarm != "" {
		variables[alarmVariable] = p.Alarm
	}
	return variables
}

func paddingOfEnvironment() Padding {
	return Padding{
		Root:   os.Getenv(rootVariable),
		Filler: os.Getenv(fillerVariable),
		Short:  os.Getenv(shortVariable) != "",
		Alarm:  os.Getenv(alarmVariable),
	}
}

// watches reports whether the wrapper must stay to look at what a command makes.
func (p Padding) watches(t tool, last stage) bool {
	return p.Root != "" && last >= compile && (t.isFortran() || t.isCompiler() && p.Short)
}

// compile runs a compiler, and returns the status with which the wrapper is to exit.
func (p Padding) compile(t tool, command []string) (status int, err error) {
	outputs := outputsOf(command[1:])
	mayOverflowLines := false
	if t.isFortran() {
		sources := readFortran(command[1:], p.Root)
		isGNU := strings.Contains(filepath.Base(command[0]), "gfortran")
		mayOverflowLines = sources.namesRoot && !isGNU
		if sources.namesRoot && isGNU {
			args, err := sources.withLongLines()
			if err != nil {
				return 0, err
			}
			command = append(command[:1:1], args...)
		}
	}
	status, err = run(command)
	switch {
	case err != nil:
		return 0, err
	case p.Alarm != "" && status != 0 && mayOverflowLines:
		return 0, p.raiseAlarm()
	case status != 0:
		return status, nil
	case p.Alarm != "" && t.isFortran() && anyData(outputs, p.holdsPadding):
		return 0, p.raiseAlarm()
	case p.Short && !slices.Contains(command, "-") && anyData(outputs, p.holdsPiece):
		// Code that is to be small copies a string from where it stands whole.
		return run(append(command, "-Os"))
	}
	return 0, nil
}

func (p Padding) raiseAlarm() error {
	if err := os.WriteFile(p.Alarm, nil, 0o666); err != nil {
		return err
	}
	return fmt.Errorf("a build root of %d characters may be too long for this Fortran code", len(p.Root))
}

// run gives the status of a program as a shell does.
func run(command []string) (status int, err error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	err = cmd.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return 0, err
	}
	if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal()), nil
	}
	return exit.ExitCode(), nil
}

// outputsOf returns the files that a compiler may write for some arguments.
func outputsOf(args []string) []string {
	var output string
	var objects []string
	links := true
	for i := 0; i < len(args); i++ {
		arg := args[i]
		joined, startsWithO := strings.CutPrefix(arg, "-o")
		switch {
		case arg == "-o" && i+1 < len(args):
			i++
			output = args[i] // the last one counts
		case arg == "-Xlinker" || takesValue(arg):
			i++ // its value may look like a source or an output
		case arg == "-c":
			links = false
		case startsWithO && filepath.Ext(joined) != "":
			// This may be another option that starts so, and therefore replaces no earlier output.
			output = cmp.Or(output, joined)
		case !strings.HasPrefix(arg, "-") && filepath.Ext(arg) != "":
			stem := strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg))
			objects = append(objects, stem+".o")
		}
	}
	switch {
	case output != "":
		return []string{output}
	case links:
		return []string{"a.out"}
	}
	return objects
}

// anyData reports whether holds is true of any code or data that one of some ELF files loads. That leaves out
// debug sections and the loader's own strings.
func anyData(paths []string, holds func(section string, data []byte) bool) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		if !isRegular(path) {
			return false
		}
		file, err := elf.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		return slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
			if s.Type != elf.SHT_PROGBITS || s.Flags&elf.SHF_ALLOC == 0 || s.Name == ".interp" {
				return false
			}
			data, _ := s.Data()
			return holds(s.Name, data)
		})
	})
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// holdsPadding finds even one register's worth of it, wherever in the filler that starts.
func (p Padding) holdsPadding(_ string, data []byte) bool {
	for i := range len(p.Filler) {
		if bytes.Contains(data, []byte(p.Filler[i:]+p.Filler[:i])) {
			return true
		}
	}
	return false
}

// holdsPiece finds padding outside any whole root, or in vector constants, which the linker may reorder.
func (p Padding) holdsPiece(section string, data []byte) bool {
	if strings.HasPrefix(section, ".rodata.cst") {
		return p.holdsPadding(section, data)
	}
	for between := range bytes.SplitSeq(data, []byte(p.Root)) {
		if p.holdsPadding(section, between) {
			return true
		}
	}
	return false
}
