package inputs

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"rcache/fetch"
	"rcache/internal/build/stage"
	"rcache/internal/recipe"
	"rcache/spec"
)

// fields is text of the form `name="value" ...`, without the empty values.
type fields []string

func (f *fields) add(name string, values ...string) {
	for _, v := range values {
		if v != "" {
			*f = append(*f, name+"="+strconv.Quote(v))
		}
	}
}

func (f *fields) flag(name string, set bool) {
	if set {
		*f = append(*f, name)
	}
}

func (f *fields) input(label string) Input { return Input{label, strings.Join(*f, " ")} }

// sourceInputs lists the code of a node and its resources.
func sourceInputs(r *recipe.Recipe, n *spec.Node) (list List, err error) {
	if r.HasCode && n.DevPath() == "" {
		src, err := r.SourceFor(n)
		if err != nil {
			return nil, err
		}
		f := describe(stage.AtCommitOf(n, src))
		list = append(list, f.input("source"))
	}
	for i, res := range r.ResourcesFor(n) {
		f := describe(res.Source)
		f.add("name", res.Name)
		f.add("destination", res.Destination)
		for _, p := range res.Placement {
			f.add("from", p.From)
			f.add("to", p.To)
			f.flag("placed", true)
		}
		list = append(list, f.input(fmt.Sprint("resource ", i+1)))
	}
	return list, nil
}

// describe says what a source yields. Its address counts only if nothing better identifies it.
func describe(src fetch.Source) fields {
	f := fields{string(src.Kind)}
	switch {
	case src.Digest != "":
		f.add("digest", src.Digest)
	case src.Commit != "":
		f.add("commit", src.Commit)
	default:
		f.add("address", portable(src.URL()))
		f.add("tag", src.Tag)
		f.add("branch", src.Branch)
		f.add("revision", src.Revision)
		f.add("date", src.Date)
	}
	if src.NoExpand {
		// The build finds the file under the name that it was downloaded by.
		f.add("unexpanded", path.Base(portable(src.URL())))
	}
	f.flag("history", src.FullHistory)
	f.flag("submodules", src.Submodules)
	f.add("submodule", src.SubmodulePaths...)
	f.add("delete", src.DeleteSubmodules...)
	f.add("sparse", src.SparsePaths...)
	return f
}

// portable removes from an address what is secret or belongs to this machine.
// A query may be either, or may choose the file, so its digest stays.
func portable(address string) string {
	u, err := url.Parse(address)
	switch {
	case err != nil: // such as git@host:path
		return address[strings.LastIndexByte(address, '@')+1:]
	case u.Scheme == "file" || filepath.IsAbs(address):
		return path.Base(u.Path)
	case u.RawQuery != "":
		u.RawQuery = List{{"query", u.RawQuery}}.Digest()[:16]
	}
	u.User = nil
	return u.String()
}

func patchInputs(patches []recipe.Patch) (list List) {
	for i, p := range patches {
		f := fields{p.SHA256, fmt.Sprint("level=", p.Level)}
		if dir := path.Clean(p.WorkingDir); dir != "." {
			f.add("working_dir", dir)
		}
		f.flag("reverse", p.Reverse)
		list = append(list, f.input(fmt.Sprint("patch ", i+1)))
	}
	return list
}
