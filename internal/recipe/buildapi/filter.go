package buildapi

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/regex"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
)

var fileFilterType = interp.NewType("spack.package.FileFilter")

func init() {
	fileFilterType.Define(func() interp.Members {
		return interp.Members{"__init__": interp.Method(initFileFilter), "filter": interp.Method(runFileFilter)}
	})
}

func initFileFilter(_ *interp.Interp, self *interp.Instance, a interp.Args) (interp.Value, error) {
	self.Attrs.SetStr("filenames", interp.Tuple(a.Pos))
	return interp.None, nil
}

func runFileFilter(in *interp.Interp, self *interp.Instance, a interp.Args) (interp.Value, error) {
	f := &lineFilter{in: in}
	if err := in.Unpack("filter", a, append(f.substitution(), f.options()...)...); err != nil {
		return nil, err
	}
	files, _ := interp.AsItems(self.Attrs.GetStr("filenames"))
	return interp.None, f.apply(files)
}

// A lineFilter makes a substitution in each line of some files.
type lineFilter struct {
	in              *interp.Interp
	pattern, repl   interp.Value
	literal         bool // the pattern is plain text
	backup          bool
	ignoreAbsent    bool
	startAt, stopAt string // only the lines between these are changed
}

func (f *lineFilter) substitution() []any { return []any{"regex", &f.pattern, "repl", &f.repl} }

func (f *lineFilter) options() []any {
	return []any{
		"string?", &f.literal, "backup?", &f.backup, "ignore_absent?", &f.ignoreAbsent,
		"start_at?", &f.startAt, "stop_at?", &f.stopAt, "encoding?", new(string),
	}
}

func filterFile(in *interp.Interp, a interp.Args) (interp.Value, error) {
	f := &lineFilter{in: in}
	var files []interp.Value
	params := slices.Concat(f.substitution(), []any{"*filenames", &files}, f.options())
	if err := in.Unpack("filter_file", a, params...); err != nil {
		return nil, err
	}
	return interp.None, f.apply(files)
}

func (f *lineFilter) apply(files []interp.Value) error {
	if err := f.in.RequireEffects("filter_file"); err != nil {
		return err
	}
	names, err := f.in.FSPaths(files)
	if err != nil {
		return err
	}
	edit, err := f.editor()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := f.asOneCall(name, func() error { return f.file(name, edit) }); err != nil {
			return err
		}
	}
	return nil
}

// asOneCall keeps the file's content from a journal, unless the filter is more than text can describe.
func (f *lineFilter) asOneCall(name string, filter func() error) error {
	pattern, isPatternText := interp.AsStr(f.pattern)
	repl, isReplText := interp.AsStr(f.repl)
	if !isPatternText || !isReplText {
		return filter()
	}
	options := fmt.Sprint(f.literal, f.backup, f.ignoreAbsent)
	return world.Change(world.On("filter_file", name, pattern, repl, f.startAt, f.stopAt, options), filter)
}

// editor returns the function that rewrites one line.
func (f *lineFilter) editor() (func(line string) (string, error), error) {
	pattern, repl := f.pattern, f.repl
	if template, ok := interp.AsStr(repl); ok {
		template = strings.ReplaceAll(template, `\\`, `\`)
		if old, ok := interp.AsStr(pattern); ok && f.literal {
			return func(line string) (string, error) { return strings.ReplaceAll(line, old, template), nil }, nil
		}
		repl = interp.Str(groupTemplate(template))
	}
	if text, ok := interp.AsStr(pattern); ok && f.literal {
		pattern = interp.Str(regex.Escape(text))
	}
	re, err := stdlib.Pattern(f.in, pattern, 0)
	return func(line string) (string, error) { return stdlib.Sub(f.in, re, repl, line, 0) }, err
}

// groupTemplate spells for re.sub a replacement in which only \1 to \9 are special.
func groupTemplate(repl string) string {
	var template strings.Builder
	for i := 0; i < len(repl); i++ {
		switch {
		case repl[i] != '\\':
			template.WriteByte(repl[i])
		case i+1 < len(repl) && '1' <= repl[i+1] && repl[i+1] <= '9':
			i++
			template.WriteString(`\g<` + repl[i:i+1] + `>`)
		default:
			template.WriteString(`\\`)
		}
	}
	return template.String()
}

// file writes even what has not changed: recipes filter generated files to make them look fresh.
func (f *lineFilter) file(name string, edit func(string) (string, error)) error {
	content, err := world.ReadFile(name)
	if f.ignoreAbsent && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	edited := make([]byte, 0, len(content))
	started, stopped := f.startAt == "", false
	for line := range strings.Lines(content) {
		switch {
		case !started:
			started = strings.TrimSpace(line) == f.startAt
		case stopped || f.stopAt != "" && strings.TrimSpace(line) == f.stopAt:
			stopped = true
		default:
			if line, err = edit(line); err != nil {
				return err
			}
		}
		edited = append(edited, line...)
	}
	if f.backup {
		if err := (copier{}).file(name, name+"~"); err != nil {
			return err
		}
	}
	return overwrite(name, string(edited))
}

// overwrite keeps the file's mode and links, and is not stopped by a read-only mode.
func overwrite(name, content string) error {
	mode, err := world.Mode(name)
	if err != nil {
		return err
	}
	if mode&0o200 != 0 {
		return world.WriteFile(name, content, 0)
	}
	if err := world.Chmod(name, mode|0o200); err != nil {
		return err
	}
	err = world.WriteFile(name, content, 0)
	return errors.Join(err, world.Chmod(name, mode))
}

// changeSedDelimiter rewrites sed's s commands that fill a line or a quoted word.
func changeSedDelimiter(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var from, to string
	var files []interp.Value
	err := in.Unpack("change_sed_delimiter", a, "old_delim", &from, "new_delim", &to, "*filenames", &files)
	if err != nil {
		return nil, err
	}
	command := strings.ReplaceAll(`(^|['"])s@((?:(?!@).)*)@(.*?)@([gIp]?)(?=\1(?<=['"])|$)`, "@", regex.Escape(from))
	replacement := strings.ReplaceAll(`\1s@\2@\3@\4`, "@", to)
	f := &lineFilter{in: in, pattern: interp.Str(command), repl: interp.Str(replacement)}
	return interp.None, f.apply(files)
}
