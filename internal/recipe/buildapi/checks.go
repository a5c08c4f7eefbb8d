package buildapi

import (
	"os"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/regex"
	"rcache/internal/python/world"
)

// checkFunctions are the helpers with which recipes write checks.
func checkFunctions() functions {
	return functions{
		"check_outputs":           checkOutputs,
		"get_escaped_text_output": escapedLines,
		"find_required_file":      findRequiredFile,
		"compile_c_and_execute":   compileAndExecute,
		"compare_output":          compareOutput(func(text string) (string, error) { return text, nil }),
		"compare_output_file":     compareOutput(world.ReadFile),
	}
}

func checkOutputs(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var expected interp.Value
	var actual string
	if err := in.Unpack("check_outputs", a, "expected", &expected, "actual", &actual); err != nil {
		return nil, err
	}
	patterns, err := Texts(in, expected)
	for _, pattern := range patterns {
		match, err := callImported(in, "re", "search", interp.Str(pattern), interp.Str(actual))
		if err != nil {
			return nil, err
		}
		if match == interp.None {
			return nil, interp.RuntimeError.Errorf("nothing matches %q in the output:\n%s", pattern, actual)
		}
	}
	return interp.None, err
}

func escapedLines(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var file interp.Path
	if err := in.Unpack("get_escaped_text_output", a, "filename", &file); err != nil {
		return nil, err
	}
	content, err := world.ReadFile(string(file))
	lines := strings.Split(content, "\n")
	for i, line := range lines {
		lines[i] = regex.Escape(line)
	}
	return interp.StrList(lines), err
}

func compareOutput(load func(string) (string, error)) interp.Func {
	return func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var actual string
		var reference interp.Path
		positional := interp.Args{Pos: allArguments(a)}
		if err := in.Unpack("compare_output", positional, "output", &actual, "expected", &reference); err != nil {
			return nil, err
		}
		expected, err := load(string(reference))
		if err == nil && actual != expected {
			err = interp.RuntimeError.Errorf("the output is\n%s\nand should be\n%s", actual, expected)
		}
		return interp.None, err
	}
}

func findRequiredFile(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var root interp.Path
	var pattern string
	expected, recursive := 1, true
	params := []any{"root", &root, "filename", &pattern, "expected?", &expected, "recursive?", &recursive}
	if err := in.Unpack("find_required_file", a, params...); err != nil {
		return nil, err
	}
	found := find(in, []string{string(root)}, []string{pattern}, depthFor(recursive, anyDepth))
	switch {
	case len(found) != expected:
		return nil, raise(in, "SkipTest", "%s has %d files called %s, not %d", root, len(found), pattern, expected)
	case expected == 1:
		return interp.Str(found[0]), nil
	default:
		return interp.StrList(found), nil
	}
}

func compileAndExecute(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var source interp.Value
	var includes, links []interp.Value
	params := []any{"source_file", &source, "include_flags", &includes, "link_flags", &links}
	if err := in.Unpack("compile_c_and_execute", a, params...); err != nil {
		return nil, err
	}
	args := slices.Concat(includes, []interp.Value{interp.Str("-o"), interp.Str("check"), source}, links)
	if _, err := in.Call(newExecutable("cc"), args...); err != nil {
		return nil, err
	}
	returnOutput := []interp.KwArg{{Name: "output", Value: interp.StrType}}
	return in.CallArgs(newExecutable("./check"), interp.Args{Kw: returnOutput})
}

// ifTarget declares the method that builds a target with make or ninja, if there is such a target.
func ifTarget(tool string, files ...string) interp.Value {
	return interp.Method(func(in *interp.Interp, pkg interp.Value, a interp.Args) (interp.Value, error) {
		var target string
		if err := in.Unpack(tool, a, "target", &target, "*args", nil, "**kwargs", nil); err != nil {
			return nil, err
		}
		program, err := attr(in, pkg, "module", tool)
		if err != nil || !slices.ContainsFunc(files, world.IsFile) {
			return interp.None, err
		}
		complaint, err := in.CallArgs(program, interp.Args{
			Pos: []interp.Value{interp.Str("-n"), interp.Str(target)},
			Kw: []interp.KwArg{
				{Name: "output", Value: interp.Str(os.DevNull)},
				{Name: "error", Value: interp.StrType},
				{Name: "fail_on_error", Value: interp.False},
			},
		})
		// A missing prerequisite gives the first message too, but goes on with ", needed by".
		said, _ := interp.AsStr(complaint)
		makeLacksIt := strings.Contains(said, "No rule to make target '"+target+"'.")
		ninjaLacksIt := strings.Contains(said, "unknown target '"+target+"'")
		if err != nil || makeLacksIt || ninjaLacksIt {
			return interp.None, err
		}
		return in.CallArgs(program, a)
	})
}
